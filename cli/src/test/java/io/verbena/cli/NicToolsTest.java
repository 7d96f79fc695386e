package io.verbena.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The commands on the kernel's Soft-RoCE, and against rdma-core's own programs. */
@Tag("system")
@Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
class NicToolsTest {
    private static final String PRELUDE = """
            set -e
            verbena() { %s "$@"; }
            await_port() { for _ in $(seq 1500); do ss -ltn | grep -q ":$1 " && return; sleep 0.2; done; false; }
            """.formatted(SoftRoceGuest.quote(ChildProcess.javaCommand(Verbena.class)));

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
                """.formatted(SoftRoceGuest.quote(ChildProcess.javaCommand(Verbena.class)))));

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

    private static List<String> inGuest(String script) throws InterruptedException {
        try (ChildProcess guest = SoftRoceGuest.start(List.of("bash", "-c", PRELUDE + script))) {
            assertThat(guest.awaitExit(SoftRoceGuest.TIMEOUT)).as("%s", guest).isZero();
            return guest.output();
        }
    }
}
