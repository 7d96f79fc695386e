package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FullDoctorTest {
    private static final String SECRET = "a-secret-that-no-report-may-hold";
    private static final Duration FULL_RUN = Duration.ofMinutes(4);

    @TempDir
    @SuppressWarnings("NullAway.Init") // JUnit sets it.
    Path folder;

    @Test
    void onOneHostEveryCheckPassesAndTheReportIsWhatWasPrinted() throws Exception {
        try (ChildProcess doctor = startInFolder("doctor --full -d shm --seconds 0.01")) {
            assertThat(doctor.awaitExit(FULL_RUN)).as("%s", doctor).isZero();

            Path report = Path.of(doctor.awaitOutput("report: "));
            assertThat(report.getFileName()).asString().matches("verbena-doctor-shm-\\d{8}-\\d{6}\\.txt");
            List<String> lines = Files.readAllLines(report);
            assertThat(doctor.output()).startsWith(lines.toArray(String[]::new));
            assertThat(lines.getLast()).contains(" 0 failed, 0 lacking");
            assertThat(String.join("\n", lines))
                    .contains(
                            "JDK: " + Runtime.version(),
                            System.getProperty("os.version"),
                            "port 1: active",
                            "read_pieces")
                    .contains("ok    RC SEND: ", "ok    UD SEND: ", "ok    memory window, SEND with invalidate: ")
                    .doesNotContain(SECRET);
            assertTransportsTook("shm", lines);
        }
    }

    @Test
    void betweenTwoHostsBothReportsHaveBothHostsThePathAndTheTransports() throws Exception {
        String flags = "doctor --full -d udp --secret-file " + Files.writeString(folder.resolve("secret"), SECRET);
        try (ChildProcess listener = Cli.startProcess(flags + " --listen 127.0.0.1:0 --report " + report("listener"));
                ChildProcess caller = Cli.startProcess("%s --seconds 0.01 --report %s 127.0.0.1:%d"
                        .formatted(flags, report("caller"), Cli.portOf(listener)))) {
            assertThat(caller.awaitExit(FULL_RUN)).as("%s", caller).isZero();
            listener.awaitSuccess();
        }
        List<String> lines = Files.readAllLines(report("caller"));
        assertThat(lines)
                .contains("== This host, the caller", "== The other host, the listener")
                .anyMatch(line -> line.startsWith("ok    udp: works, MTU"))
                .noneMatch(line -> line.contains(SECRET));
        assertThat(lines).filteredOn(line -> line.startsWith("ok    RC READ: ")).hasSize(2);
        assertTransportsTook("udp", lines);
        assertThat(resultsIn("listener")).containsExactlyInAnyOrderElementsOf(resultsIn("caller"));
    }

    @Test
    void aDeviceThatDoesNotOpenGetsAReportThatReplacesNoEarlierOne() throws Exception {
        try (ChildProcess first = startInFolder("doctor --full -d mlx5_99");
                ChildProcess second = startInFolder("doctor --full -d mlx5_99")) {
            assertThat(List.of(first.awaitExit(), second.awaitExit())).containsOnly(1);
        }
        try (Stream<Path> reports = Files.list(folder)) {
            assertThat(reports)
                    .hasSize(2)
                    .allSatisfy(report -> assertThat(report)
                            .content()
                            .contains(
                                    "firmware: unknown", "FAIL  mlx5_99: There is no device 'mlx5_99'", "== Summary"));
        }
    }

    @Test
    void thePeersFailureIsInBothReportsAndItsTextStaysOnOneLine() throws Exception {
        try (ChildProcess listener = Cli.start(
                        "doctor --full -d bad\033[2J\n==x --listen 127.0.0.1:0 --report " + report("listener"));
                ChildProcess caller = Cli.start("doctor --full -d shm --report %s 127.0.0.1:%d"
                        .formatted(report("caller"), Cli.portOf(listener)))) {
            assertThat(List.of(caller.awaitExit(FULL_RUN), listener.awaitExit()))
                    .containsOnly(1);
        }
        for (String end : List.of("caller", "listener")) {
            assertThat(report(end))
                    .content()
                    .contains("FAIL  bad?[2J", "note  transports: not tested", "ok    RC SEND: ")
                    .doesNotContain("\033", "\n==x", "== Transports");
        }
    }

    @Test
    void theReportKeepsWhatWasFoundWhenThePeerGoesAway() throws Exception {
        try (ChildProcess listener =
                        Cli.startProcess("doctor --full -d udp --listen 127.0.0.1:0 --report " + report("listener"));
                ChildProcess caller = Cli.start("doctor --full -d udp --seconds 3600 --report %s 127.0.0.1:%d"
                        .formatted(report("caller"), Cli.portOf(listener)))) {
            listener.awaitOutput("ok    RC SEND: ");
            listener.kill();

            assertThat(caller.awaitExit(FULL_RUN)).isEqualTo(1);
        }
        assertThat(report("caller"))
                .content()
                .contains("ok    RC SEND: ", "FAIL  doctor: Cannot finish with the other doctor", "== Summary");
        assertThat(report("listener")).content().contains("ok    RC SEND: ").doesNotContain("== Summary");
    }

    @Test
    void aPeerThatDoesNotListenIsAFailureInTheReport() throws Exception {
        try (var port = new ReservedPort();
                ChildProcess caller = Cli.start(
                        "doctor --full -d udp --report %s 127.0.0.1:%d".formatted(report("caller"), port.number()))) {
            assertThat(caller.awaitExit()).isEqualTo(1);
            assertThat(report("caller")).content().contains("device: udp", "FAIL  doctor: ");
        }
    }

    @Test
    void bothEndsSayWhenOnlyOneIsFull() throws Exception {
        try (ChildProcess listener = Cli.start("doctor --listen 127.0.0.1:0");
                ChildProcess caller = Cli.start("doctor --full -d udp --report %s 127.0.0.1:%d"
                        .formatted(report("caller"), Cli.portOf(listener)))) {
            Cli.assertFails(listener, 1, "only one of the two was given --full");
            assertThat(caller.awaitExit()).isEqualTo(1);
            assertThat(report("caller")).content().contains("only one of the two was given --full");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --full -d tcp                           | 2 | shm, udp
            --full -d auto,shm                      | 2 | one RDMA device
            -d shm                                  | 2 | need --full
            --full -d shm --seconds 0               | 2 | --seconds must be above 0
            --full -d shm --seconds NaN             | 2 | --seconds must be above 0
            --full -d shm --listen 0 localhost:1    | 2 | not both
            --full -d shm --report /no/such/report  | 1 | its folder does not exist
            --full -d shm --report /                | 1 | Name another file with --report
            """)
    void badArgumentsAreRefusedBeforeAnyCheck(String arguments, int status, String hint) throws Exception {
        try (ChildProcess doctor = Cli.start("doctor " + arguments)) {
            Cli.assertFails(doctor, status, hint);
            assertThat(doctor.output()).isEmpty();
        }
    }

    static void assertTransportsTook(String device, List<String> lines) {
        for (String transport : List.of("messaging", "remote memory", "multirail", "streams")) {
            assertThat(lines)
                    .anyMatch(line -> line.matches("ok    %s, \\S+ 8 B: on %s, mean .*".formatted(transport, device)))
                    .anyMatch(line ->
                            line.matches("ok    %s, \\S+ 512 KiB: on %s, .* MiB/s".formatted(transport, device)));
        }
    }

    private ChildProcess startInFolder(String arguments) {
        var builder = new ProcessBuilder(Cli.command(arguments)).directory(folder.toFile());
        builder.environment().put("VERBENA_SECRET", SECRET);
        return ChildProcess.start(builder);
    }

    private Path report(String end) {
        return folder.resolve(end + ".txt");
    }

    private List<String> resultsIn(String end) throws IOException {
        return Files.readAllLines(report(end)).stream()
                .filter(line -> line.matches("(ok  |note|lack|FAIL)  .*"))
                .toList();
    }
}
