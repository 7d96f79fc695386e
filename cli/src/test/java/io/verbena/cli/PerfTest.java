package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.testing.Child;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PerfTest {
    private static final String ALL_TESTS =
            "send-lat send-rate send-bw write-lat write-rate write-bw read-lat read-rate read-bw atomic-lat atomic-rate atomic-bw msg-lat msg-rate msg-bw get-lat get-rate get-bw put-lat put-rate put-bw multirail-lat multirail-rate multirail-bw stream-lat stream-rate stream-bw";

    @ParameterizedTest
    @CsvSource({"3, 3", "8, 8", "70001, 70001", "1MB, 1048576"})
    void everyTestVerifiesEveryByteAndPrintsItsJson(String size, long bytes) throws Exception {
        try (Child perf = Cli.start("perf " + ALL_TESTS + " --verify --json --seconds 0.01 -s " + size)) {
            assertThat(perf.awaitSuccess().errors()).containsExactly("path: shm");

            List<String> names = new ArrayList<>();
            for (String line : perf.output()) {
                JsonNode result = new ObjectMapper().readTree(line);
                String test = result.get("test").asText();
                List<String> figures = test.endsWith("lat")
                        ? List.of("mean_us", "p50_us", "p99_us", "p999_us")
                        : List.of("msgs_per_s", "mib_per_s");
                assertThat(result.fieldNames())
                        .toIterable()
                        .containsExactlyElementsOf(Stream.concat(Stream.of("test", "device", "size"), figures.stream())
                                .toList());
                assertThat(figures).allMatch(figure -> result.get(figure).doubleValue() > 0);
                assertThat(result.get("size").longValue()).isEqualTo(test.startsWith("atomic") ? 8 : bytes);
                assertThat(result.get("device").asText()).isEqualTo("shm");
                names.add(test);
            }
            assertThat(String.join(" ", names)).isEqualTo(ALL_TESTS);
        }
    }

    @Test
    void streamsAreMeasuredOnTcpToo() throws Exception {
        try (Child perf = Cli.start("perf stream-lat stream-bw -d tcp -s 300001 --verify --seconds 0.01")) {
            assertThat(perf.awaitSuccess().errors()).containsExactly("path: tcp");
            assertThat(perf.output()).hasSize(3);
        }
    }

    @Test
    void withNoTestsItPrintsATableOfTheMainOnes() throws Exception {
        try (Child perf = Cli.start("perf --seconds 0.01")) {
            assertThat(perf.awaitSuccess().output().stream().map(row -> row.split(" ", 2)[0]))
                    .containsExactly(
                            "test",
                            "send-lat",
                            "send-rate",
                            "send-bw",
                            "write-lat",
                            "write-bw",
                            "read-lat",
                            "read-bw",
                            "atomic-lat",
                            "msg-lat",
                            "msg-rate",
                            "msg-bw",
                            "get-lat",
                            "get-bw",
                            "put-lat",
                            "put-rate",
                            "put-bw",
                            "multirail-lat",
                            "multirail-bw",
                            "stream-lat",
                            "stream-bw");
        }
    }

    @Test
    void aListenerTurnsAStrangerAwayAndServesOneRun() throws Exception {
        try (Child listener = Cli.start("perf --listen 127.0.0.1:0")) {
            String address = listener.awaitError("listening on ");
            try (var stranger = new Socket(
                    InetAddress.getLoopbackAddress(), Integer.parseInt(address.substring(address.indexOf(':') + 1)))) {
                stranger.getOutputStream().write(new byte[100]);
                listener.awaitError("turned away");
            }

            try (Child client = Cli.start("perf send-lat --seconds 0.01 --connect " + address)) {
                assertThat(client.awaitSuccess().output()).hasSize(2);
            }

            assertThat(listener.awaitSuccess().errors()).contains("path: shm");
            assertThat(listener.output()).isEmpty();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "send-rate, true",
        "write-bw, true",
        "write-lat, false",
        "msg-bw, false",
        "put-rate, true",
        "get-bw, false",
        "multirail-bw, true",
        "stream-bw, false"
    })
    void whenOneEndIsKilledTheOtherSaysSoAndFails(String test, boolean killListener) throws Exception {
        try (Child listener = Cli.start("perf --listen 127.0.0.1:0");
                Child client = Cli.start(
                        "perf " + test + " --seconds 100 --connect " + listener.awaitError("listening on "))) {
            client.awaitOutput("test");
            Thread.sleep(500);

            (killListener ? listener : client).kill();

            Cli.assertFails(killListener ? client : listener, 1, "peer");
        }
    }

    /** The target of READs posts nothing, so no retry limit ends its wait sooner. */
    @Test
    void whenOneEndStallsForLongerThanTheOtherWaitsBothSaySo() throws Exception {
        try (Child listener = Cli.startWithTimeout("5s", "perf --listen 127.0.0.1:0");
                Child client = Cli.startWithTimeout(
                        "120s", "perf read-lat --seconds 100 --connect " + listener.awaitError("listening on "))) {
            awaitMeasuring(client);

            client.pause();
            Cli.assertFails(listener, 1, "for 5 s");
            client.resume();

            Cli.assertFails(client, 1, "for 5 s");
        }
    }

    @Test
    void aListenerThatStallsInMidRoundLearnsWhyTheOtherEndLeft() throws Exception {
        try (Child listener = Cli.start("perf --listen 127.0.0.1:0");
                Child client =
                        Cli.start("perf send-lat --seconds 100 --connect " + listener.awaitError("listening on "))) {
            awaitMeasuring(client);

            listener.pause();
            Cli.assertFails(client, 1, "peer");
            listener.resume();

            Cli.assertFails(listener, 1, "The peer failed: ");
        }
    }

    /** Only polling uses this much of a processor, however slow the machine. */
    private static void awaitMeasuring(Child perf) throws InterruptedException {
        perf.awaitOutput("test");
        Duration enough = processorTime(perf).plusSeconds(2);
        for (int i = 0; i < 6000 && processorTime(perf).compareTo(enough) < 0; i++) Thread.sleep(10);
        assertThat(processorTime(perf)).isGreaterThanOrEqualTo(enough);
    }

    private static Duration processorTime(Child child) {
        return child.handle().info().totalCpuDuration().orElseThrow();
    }

    @Test
    void aListenerWithASecretServesOnlyWhoKnowsIt(@TempDir Path folder) throws Exception {
        Path secret = Files.writeString(folder.resolve("secret"), "sesame\n");
        try (Child listener = Cli.start("perf --listen 127.0.0.1:0 --secret-file " + secret)) {
            String run =
                    "perf send-lat msg-lat -d udp --seconds 0.01 --connect " + listener.awaitError("listening on ");
            try (Child stranger = Cli.start(run)) {
                Cli.assertFails(stranger, 1, "--secret-file");
            }
            try (Child friend = Cli.start(run + " --secret-file " + secret)) {
                assertThat(friend.awaitSuccess().errors()).containsExactly("path: udp");
            }
            listener.awaitSuccess();
        }
    }

    @Test
    void itsOwnPeerDoesNotOutliveIt() throws Exception {
        try (Child perf = Cli.start("perf send-lat --seconds 100")) {
            perf.awaitOutput("test");
            Path peer = Path.of(
                    "/proc",
                    "" + perf.handle().children().findFirst().orElseThrow().pid(),
                    "exe");

            perf.kill();

            for (int i = 0; i < 3000 && Files.exists(peer); i++) Thread.sleep(10);
            assertThat(Files.exists(peer)).isFalse();
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "perf sned-lat | 2 | LAYER-MEASURE", "perf -s 12q | 2 | 64KiB", "perf -s 0 | 2 | from 1 B",
                        "perf --seconds NaN | 2 | above 0",
                "perf --listen 1 --connect localhost:1 | 2 | not both", "perf --connect 7000 | 2 | HOST:PORT",
                        "prf | 2 | prf", "perf -d mlx9_9 | 1 | shm"
            })
    void aMistakeGivesItsStatusAndAShortMessage(String arguments, int status, String hint) throws Exception {
        try (Child perf = Cli.start(arguments)) {
            Cli.assertFails(perf, status, hint);
            assertThat(perf.output()).isEmpty();
        }
    }

    @Test
    void aPortInUseAndAPortWithNoListenerAreNamed() throws Exception {
        int port;
        try (var taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Child perf = Cli.start("perf --listen 127.0.0.1:" + taken.getLocalPort())) {
            port = taken.getLocalPort();
            Cli.assertFails(perf, 1, "Cannot listen on 127.0.0.1:" + port);
        }
        try (Child perf = Cli.start("perf --connect 127.0.0.1:" + port)) {
            Cli.assertFails(perf, 1, "Start the listener first");
        }
    }

    @Test
    void helpSucceedsAndDebugAddsAStackTrace() throws Exception {
        try (Child help = Cli.start("perf --help");
                Child debug = Cli.start("perf -d mlx9_9 --debug")) {
            assertThat(help.awaitSuccess().output()).anyMatch(line -> line.contains("--verify"));
            assertThat(debug.awaitExit()).isEqualTo(1);
            assertThat(debug.errors()).anyMatch(line -> line.startsWith("\tat io.verbena"));
        }
    }

    @Test
    void eachOfSeveralSizesGetsItsResultAlsoWhenAcknowledgementsFillTheQueue() throws Exception {
        try (Child perf = Cli.start("perf msg-bw -s 64,1k --json --seconds 0.15")) {
            assertThat(perf.awaitSuccess().output())
                    .satisfiesExactly(
                            first -> assertThat(first).contains("\"size\":64,"),
                            second -> assertThat(second).contains("\"size\":1024,"));
        }
    }
}
