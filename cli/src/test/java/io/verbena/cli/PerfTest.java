package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.testing.SilentPort;
import io.verbena.testing.ThreadStacks;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PerfTest {
    private static final String ALL_TESTS =
            "send-lat send-rate send-bw write-lat write-rate write-bw read-lat read-rate read-bw atomic-lat atomic-rate atomic-bw msg-lat msg-rate msg-bw get-lat get-rate get-bw put-lat put-rate put-bw fetch-add-lat fetch-add-rate fetch-add-bw multirail-lat multirail-rate multirail-bw stream-lat stream-rate stream-bw";

    private static final String BRIEFLY = " --seconds 0.01 --warm-up 0";
    private static final String FOR_LONG = " --seconds 100 --warm-up 0";

    @ParameterizedTest
    @CsvSource({"3, 3", "8, 8", "70001, 70001", "1MB, 1048576"})
    void everyTestVerifiesEveryByteAndPrintsItsJson(String size, long bytes) throws Exception {
        try (ChildProcess perf = Cli.start("perf " + ALL_TESTS + " --verify --json -s " + size + BRIEFLY)) {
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
                assertThat(result.get("size").longValue()).isEqualTo(test.matches("(atomic|fetch-add)-.*") ? 8 : bytes);
                assertThat(result.get("device").asText()).isEqualTo("shm");
                names.add(test);
            }
            assertThat(String.join(" ", names)).isEqualTo(ALL_TESTS);
        }
    }

    @Test
    void streamsAreMeasuredOnTcpToo() throws Exception {
        try (ChildProcess perf = Cli.start("perf stream-lat stream-bw -d tcp -s 300001 --verify" + BRIEFLY)) {
            assertThat(perf.awaitSuccess().errors()).containsExactly("path: tcp");
            assertThat(perf.output())
                    .hasSize(3)
                    .map(row -> row.split(" +", -1)[1])
                    .containsExactly("device", "tcp", "tcp");
        }
    }

    /** In a process of its own, because the overview lowers the priority of its JVM's compiler threads. */
    @Test
    void withNoTestsItPrintsATableOfTheMainOnesAndNamesThoseThatWereNotWarmedUp() throws Exception {
        String overview = "send-lat msg-lat get-lat stream-lat write-bw msg-bw put-bw stream-bw multirail-bw";
        try (ChildProcess perf = Cli.startProcess("perf" + BRIEFLY)) {
            assertThat(perf.awaitSuccess().output().stream().map(row -> row.split(" ", 2)[0]))
                    .containsExactly(("test " + overview).split(" ", -1));
            assertThat(perf.output().stream().skip(1)).allMatch(row -> row.matches("\\S+ +shm +\\d.*"));
            assertThat(perf.errors().getLast()).endsWith("name them: " + overview);
        }
    }

    @Test
    void theOverviewRunsTheCompilersOfBothEndsAtTheLowestPriority() throws Exception {
        try (ChildProcess perf = Cli.startProcess("perf" + FOR_LONG)) {
            perf.awaitOutput("test ");
            ProcessHandle client = ProcessHandle.of(perf.pid()).orElseThrow();

            for (ProcessHandle end : List.of(client, client.children().findAny().orElseThrow())) {
                assertThat(compilerNiceValues(end)).isNotEmpty().containsOnly("19");
            }
        }
    }

    private static List<String> compilerNiceValues(ProcessHandle process) throws IOException {
        List<String> values = new ArrayList<>();
        try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/" + process.pid() + "/task"))) {
            for (Path thread : threads) {
                try {
                    // The nice value is the 17th field after the thread's name.
                    String[] nameAndFields =
                            Files.readString(thread.resolve("stat")).split("\\) ", 2);
                    if (nameAndFields[0].contains("Compiler"))
                        values.add(nameAndFields[1].split(" ", -1)[16]);
                } catch (IOException _) {
                    // The thread has ended since it was listed.
                }
            }
        }
        return values;
    }

    @Test
    void aListenerTurnsAStrangerAwayAndServesOneRun() throws Exception {
        try (ChildProcess listener = Cli.start("perf --listen 127.0.0.1:0")) {
            String address = listener.awaitError("listening on ");
            try (var stranger = new Socket(
                    InetAddress.getLoopbackAddress(), Integer.parseInt(address.substring(address.indexOf(':') + 1)))) {
                stranger.getOutputStream().write(new byte[100]);
                listener.awaitError("turned away");
            }

            try (ChildProcess client = Cli.start("perf send-lat --connect " + address + BRIEFLY)) {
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
        String listen = "perf --listen 127.0.0.1:0";
        String connect = "perf " + test + FOR_LONG + " --connect ";
        if (killListener) {
            try (ChildProcess listener = Cli.startProcess(listen)) {
                var client = new CommandThread(connect + listener.awaitError("listening on "));
                assertFailsOnceItsPeerIsKilled(client, "PerfClient.runRound", listener);
            }
        } else {
            var listener = new CommandThread(listen);
            try (ChildProcess listening = listener.child();
                    ChildProcess client = Cli.startProcess(connect + listening.awaitError("listening on "))) {
                assertFailsOnceItsPeerIsKilled(listener, "PerfServer.serveRound", client);
            }
        }
    }

    private static void assertFailsOnceItsPeerIsKilled(CommandThread survivor, String inRound, ChildProcess peer)
            throws InterruptedException {
        try (ChildProcess child = survivor.child()) {
            ThreadStacks.awaitInside(survivor.thread(), inRound);

            peer.kill();

            Cli.assertFails(child, 1, "peer");
        }
    }

    /** The target of READs posts nothing, so no retry limit ends its wait sooner. */
    @Test
    @Tag("slow")
    void whenOneEndStallsForLongerThanTheOtherWaitsBothSaySo() throws Exception {
        try (ChildProcess listener = Cli.startWithTimeout("5s", "perf --listen 127.0.0.1:0");
                ChildProcess client = Cli.startWithTimeout(
                        "120s", "perf read-lat --connect " + listener.awaitError("listening on ") + FOR_LONG)) {
            awaitMeasuring(client);

            client.pause();
            Cli.assertFails(listener, 1, "for 5 s");
            client.resume();

            Cli.assertFails(client, 1, "for 5 s");
        }
    }

    @Test
    @Tag("slow")
    void aListenerThatStallsInMidRoundLearnsWhyTheOtherEndLeft() throws Exception {
        try (ChildProcess listener = Cli.startProcess("perf --listen 127.0.0.1:0");
                ChildProcess client = Cli.startWithTimeout(
                        "5s", "perf send-lat --connect " + listener.awaitError("listening on ") + FOR_LONG)) {
            awaitMeasuring(client);

            listener.pause();
            Cli.assertFails(client, 1, "peer");
            listener.resume();

            Cli.assertFails(listener, 1, "The peer failed: ");
        }
    }

    /** Only polling uses this much of a processor, however slow the machine. */
    private static void awaitMeasuring(ChildProcess perf) throws InterruptedException {
        perf.awaitOutput("test");
        Duration enough = processorTime(perf).plusSeconds(2);
        for (int i = 0; i < 6000 && processorTime(perf).compareTo(enough) < 0; i++) Thread.sleep(10);
        assertThat(processorTime(perf)).isGreaterThanOrEqualTo(enough);
    }

    private static Duration processorTime(ChildProcess child) {
        return child.handle().info().totalCpuDuration().orElseThrow();
    }

    @Test
    void aListenerWithASecretServesOnlyWhoKnowsIt(@TempDir Path folder) throws Exception {
        Path secret = Files.writeString(folder.resolve("secret"), "sesame\n");
        try (ChildProcess listener = Cli.start("perf --listen 127.0.0.1:0 --secret-file " + secret)) {
            String run = "perf send-lat msg-lat -d udp --connect " + listener.awaitError("listening on ") + BRIEFLY;
            try (ChildProcess stranger = Cli.start(run)) {
                Cli.assertFails(stranger, 1, "--secret-file");
            }
            try (ChildProcess friend = Cli.start(run + " --secret-file " + secret)) {
                assertThat(friend.awaitSuccess().errors()).containsExactly("path: udp");
            }
            listener.awaitSuccess();
        }
    }

    @Test
    void onInputItMeasuresOnceForEachLineAndEndsWithTheInput() throws Exception {
        List<String> command = Cli.command("perf msg-lat --on-input --json" + BRIEFLY);
        Process process = new ProcessBuilder(command).start();
        try (var perf = new ChildProcess(command, process)) {
            perf.println("");
            perf.awaitOutput("{");
            perf.println("");
            process.getOutputStream().close();

            assertThat(perf.awaitSuccess().output()).hasSize(2).allMatch(line -> line.contains("mean_us"));
        }
    }

    @Test
    void itsOwnPeerDoesNotOutliveIt() throws Exception {
        try (ChildProcess perf = Cli.startProcess("perf send-lat" + FOR_LONG)) {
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
                "perf sned-lat | 2 | LAYER-MEASURE",
                "perf -s 12q | 2 | 64KiB",
                "perf -s 0 | 2 | from 1 B",
                "perf --seconds NaN | 2 | above 0",
                "perf --warm-up -1 | 2 | from 0",
                "perf --listen 1 --connect localhost:1 | 2 | not both",
                "perf msg-lat -s 8,64 --on-input | 2 | one test",
                "perf --connect 7000 | 2 | HOST:PORT",
                "prf | 2 | prf",
                "perf -d mlx9_9 | 1 | shm"
            })
    void aMistakeGivesItsStatusAndAShortMessage(String arguments, int status, String hint) throws Exception {
        try (ChildProcess perf = Cli.start(arguments)) {
            Cli.assertFails(perf, status, hint);
            assertThat(perf.output()).isEmpty();
        }
    }

    @Test
    void aPortThatDropsPacketsIsNamed() throws Exception {
        try (var silent = new SilentPort();
                ChildProcess perf = Cli.startWithTimeout("300ms", "perf --connect 127.0.0.1:" + silent.number())) {
            Cli.assertFails(perf, 1, "no firewall drops TCP to that port");
        }
    }

    @Test
    void aPortInUseAndAPortWithNoListenerAreNamed() throws Exception {
        try (var port = new ReservedPort()) {
            String address = "127.0.0.1:" + port.number();
            try (var _ = new ServerSocket(port.number(), 1, InetAddress.getLoopbackAddress());
                    ChildProcess perf = Cli.start("perf --listen " + address)) {
                Cli.assertFails(perf, 1, "Cannot listen on " + address);
            }
            try (ChildProcess perf = Cli.start("perf --connect " + address)) {
                Cli.assertFails(perf, 1, "Start the listener first");
            }
        }
    }

    @Test
    void helpSucceedsAndDebugAddsAStackTrace() throws Exception {
        try (ChildProcess help = Cli.start("perf --help");
                ChildProcess debug = Cli.start("perf -d mlx9_9 --debug")) {
            assertThat(help.awaitSuccess().output()).anyMatch(line -> line.contains("--verify"));
            assertThat(debug.awaitExit()).isEqualTo(1);
            assertThat(debug.errors()).anyMatch(line -> line.startsWith("\tat io.verbena"));
        }
    }

    @Test
    void eachOfSeveralSizesGetsItsResultAlsoWhenAcknowledgementsFillTheQueue() throws Exception {
        try (ChildProcess perf = Cli.start("perf msg-bw -s 64,1k --json --seconds 0.15 --warm-up 0.3")) {
            assertThat(perf.awaitSuccess().output())
                    .satisfiesExactly(
                            first -> assertThat(first).contains("\"size\":64,"),
                            second -> assertThat(second).contains("\"size\":1024,"));
        }
    }
}
