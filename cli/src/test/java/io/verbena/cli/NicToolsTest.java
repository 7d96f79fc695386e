package io.verbena.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import io.verbena.testing.VendorShim;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The commands on the kernel's Soft-RoCE, and against rdma-core's own programs. */
@Tag("system")
@Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
class NicToolsTest {
    private static final String FULL_DOCTOR = "doctor --full -d rxe0 --seconds 0.05 --report /tmp/report";
    private static final String PRELUDE = """
            set -e
            verbena() { %s "$@"; }
            await_port() { for _ in $(seq 1500); do ss -ltn | grep -q ":$1 " && return; sleep 0.2; done; false; }
            """.formatted(ChildProcess.quote(ChildProcess.javaCommand(Verbena.class)));

    /** It is long because each run starts a JVM in the guest. */
    @Test
    @Tag("long")
    void pingpongFacesRdmaCoresProgramsAsClientAndAsServer() throws InterruptedException {
        List<String> output = inGuest("""
                for type in rc uc ud; do
                  ibv_${type}_pingpong -d rxe0 -g 1 -n 20 -e -c -p 7001 & await_port 7001
                  verbena pingpong --type $type -d rxe1 -n 20 -e -c -p 7001 127.0.0.1; wait $!
                  verbena pingpong --type $type -n 20 -c -p 7002 & await_port 7002
                  ibv_${type}_pingpong -d rxe1 -g 1 -n 20 -e -c -p 7002 127.0.0.1; wait $!
                done
                """);

        assertThat(output).filteredOn(line -> line.startsWith("20 iters in")).hasSize(12);
        assertThat(output).noneMatch(line -> line.startsWith("invalid data"));
    }

    @Test
    @Tag("long")
    void perfDevicesAndDoctorWorkAndEachMisconfigurationIsNamedWithItsRemedy() throws InterruptedException {
        String output =
                String.join("\n", inGuest("""
                verbena perf -d rxe0 send-lat send-bw write-lat write-bw read-bw atomic-lat -s 5000 --seconds 0.05 --warm-up 0 --verify --json
                verbena devices
                verbena doctor
                unprivileged() { setpriv --bounding-set=-ipc_lock,-dac_override,-dac_read_search %s doctor && exit 1 || true; }
                (ulimit -l 100; unprivileged)
                chmod 0 /dev/infiniband/uverbs0; rm /dev/infiniband/uverbs1
                unprivileged
                """.formatted(ChildProcess.quote(ChildProcess.javaCommand(Verbena.class)))));

        assertThat(output)
                .contains(
                        "{\"test\":\"atomic-lat\",\"device\":\"rxe0\"",
                        "GID 1: ::ffff:10.77.0.11 roce_v2 eth1",
                        "ok    rxe1: wrote and read back")
                .containsPattern("FAIL  rxe0: .*RLIMIT_MEMLOCK.*`ulimit -l unlimited`")
                .containsPattern("FAIL .*`chmod a\\+rw /dev/infiniband/uverbs0`")
                .containsPattern("FAIL .*uverbs1 is missing.*--device");
    }

    @Test
    @Tag("long")
    void theFullDoctorPassesWithinTheDefaultLimitOfLockedMemory() throws InterruptedException {
        List<String> report = inGuest("ulimit -l 8192; setpriv --bounding-set=-ipc_lock %s %s"
                .formatted(ChildProcess.quote(ChildProcess.javaCommand(Verbena.class)), FULL_DOCTOR));

        assertThat(report)
                .contains("        driver: the kernel's Soft-RoCE")
                .anyMatch(line -> line.contains(" 0 failed"));
        assertThat(report)
                .filteredOn(line -> line.startsWith("lack"))
                .allMatch(line -> line.contains("memory window, range"));
        FullDoctorTest.assertTransportsTook("rxe0", report);
    }

    @Test
    @Tag("long")
    void whatManaLacksIsNoFailureAndPerfAndPingpongNameIt() throws InterruptedException {
        List<String> output = inGuest(as(VendorShim.MANA) + """
                verbena %s
                verbena perf -d rxe0 send-lat write-lat atomic-lat --seconds 0.05 --warm-up 0 --verify --json 2>&1 && exit 1
                verbena pingpong -d rxe0 --type ud 2>&1 && exit 1
                verbena pingpong -d rxe0 -n 20 -c -p 7001 & await_port 7001
                verbena pingpong -d rxe1 -n 20 -c -p 7001 127.0.0.1; wait $!
                """.formatted(FULL_DOCTOR));

        assertThat(String.join("\n", output))
                .contains(
                        "lack  RC SEND inline",
                        "lack  RC atomics",
                        "lack  UC",
                        "lack  UD",
                        "lack  shared receive queue")
                .contains("lack  memory window", "lack  remote memory, fetch-add-lat", " 0 failed")
                .contains(
                        "{\"test\":\"write-lat\"", "rxe0 has no atomics", "rxe0 has no UD queue pairs", "20 iters in");
        FullDoctorTest.assertTransportsTook("rxe0", output);
    }

    @Test
    @Tag("long")
    void betweenTwoVirtualFunctionsEveryQueuePairIsInTheNamedPartition() throws InterruptedException {
        List<String> output = inGuest(as(VendorShim.CONNECTX_VF) + """
                export VERBENA_PARTITION_KEY_INDEX=1
                verbena doctor
                verbena perf -d rxe0 send-lat --seconds 0.05 --warm-up 0
                verbena doctor --full -d rxe1 --listen 7000 --report /tmp/listener > /dev/null & await_port 7000
                verbena %s 10.77.0.11:7000; wait $!
                """.formatted(FULL_DOCTOR));

        assertThat(output).anyMatch(line -> line.startsWith("ok    rxe0 to rxe1: works"));
        FullDoctorTest.assertTransportsTook("rxe0", output);
    }

    @Test
    @Tag("long")
    void theDoctorSaysWhyEfaCannotWorkAndWhatTestsIwarp() throws InterruptedException {
        String full =
                "verbena %s > /dev/null && exit 1\nsed 's/^/in the report: /' /tmp/report\n".formatted(FULL_DOCTOR);

        List<String> output = inGuest(as(VendorShim.EFA) + "verbena doctor && exit 1\n" + full + as(VendorShim.IWARP)
                + "verbena doctor\n" + full);

        for (String start : List.of(
                "FAIL  rxe0: Cannot use rxe0: it has no RC queue pairs",
                "in the report: FAIL  rxe0: Cannot use rxe0: it has no RC queue pairs",
                "ok    rxe0: wrote and read back",
                "in the report: FAIL  rxe0: It runs iWARP"))
            assertThat(output).anyMatch(line -> line.startsWith(start));
    }

    @Test
    void withoutLibibverbsEverythingElseWorks() throws InterruptedException {
        List<String> hidden = List.of(
                "unshare",
                "--mount",
                "sh",
                "-c",
                "mount --bind /dev/null \"$(readlink -f /usr/lib/*/libibverbs.so.1)\" && exec \"$@\"",
                "-");
        try (ChildProcess doctor = ChildProcess.start(ChildProcess.under(hidden, Cli.command("doctor")));
                ChildProcess perf = ChildProcess.start(ChildProcess.under(hidden, Cli.command("perf -d mlx5_0")))) {
            assertThat(doctor.awaitOutput("note  NICs: ")).contains("libibverbs.so.1 is not installed", "apt install");
            assertThat(doctor.awaitOutput("ok    shm: ")).startsWith("wrote");
            doctor.awaitSuccess();
            assertThat(perf.awaitExit()).isEqualTo(1);
            assertThat(perf.errors().getLast()).contains("no device 'mlx5_0'", "apt install libibverbs1");
        }
    }

    /** Returns the line of a script after which every JVM loads the vendor's shim. */
    private static String as(VendorShim vendor) {
        return "export JDK_JAVA_OPTIONS=%s\n".formatted(ChildProcess.quote(List.of("\"-D" + vendor.property() + "\"")));
    }

    private static List<String> inGuest(String script) throws InterruptedException {
        try (ChildProcess guest = SoftRoceGuest.start(List.of("bash", "-c", PRELUDE + script))) {
            assertThat(guest.awaitExit(SoftRoceGuest.TIMEOUT)).as("%s", guest).isZero();
            return guest.output();
        }
    }
}
