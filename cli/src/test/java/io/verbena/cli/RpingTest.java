package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RpingTest {
    /** Only one udp device can have port 4791 at an address, so each test JVM has an address of its own. */
    private static final String HOST = "127.%d.%d.1"
            .formatted(
                    1 + (ProcessHandle.current().pid() >> 8) % 254,
                    ProcessHandle.current().pid() & 0xFF);

    private static ChildProcess client(ChildProcess server, String flags) throws InterruptedException {
        return Cli.start("rping -c -a %s -p %d %s".formatted(HOST, Cli.portOf(server), flags));
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp", "auto"})
    void bothEndsPrintRdmaCoresLines(String device) throws InterruptedException {
        try (ChildProcess server = Cli.start("rping -s -v -S 30 -p 0 -a %s -d %s".formatted(HOST, device));
                ChildProcess client = client(server, "-vV -C 2 -S 30 -d " + device)) {
            assertThat(client.awaitSuccess().output())
                    .containsExactly(
                            "ping data: rdma-ping-0: ABCDEFGHIJKLMNOP", "ping data: rdma-ping-1: BCDEFGHIJKLMNOPQ");
            assertThat(server.awaitSuccess().output())
                    .hasSize(2)
                    .startsWith("server ping data: rdma-ping-0: ABCDEFGHIJKLMNOP");
            assertThat(client.errors()).containsExactly("path: " + device.replace("auto", "udp"));
        }
    }

    @Test
    void differentSizesAreNamedAtBothEnds() throws InterruptedException {
        try (ChildProcess server = Cli.start("rping -s -p 0 -d shm");
                ChildProcess client = client(server, "-C 1 -S 100 -d shm")) {
            Cli.assertFails(server, 1, "Give both the same -S");
            Cli.assertFails(client, 1, "the same -S");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void aServerThatIsKilledEndsItsClientWithAnError(String device) throws InterruptedException {
        try (ChildProcess server = Cli.startProcess("rping -s -v -p 0 -a %s -d %s".formatted(HOST, device));
                ChildProcess client = client(server, "-d " + device)) {
            server.awaitOutput("server ping data: rdma-ping-1: ");

            server.kill();

            Cli.assertFails(client, 1, "peer");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "rping, 2, Give -s for the server or -c",
        "rping -s -c, 2, Give -s for the server or -c",
        "rping -c, 2, Give it with -a",
        "rping -s -S 22, 2, -S takes from 23 to 65535",
        "rping -s -p 70000, 2, -p takes a port",
        "rping -c -a 127.0.0.1 -C -1, 2, -C takes a count",
        "rping -c -a 127.0.0.1 -p 1 -d shm, 1, Nobody listens at 127.0.0.1:1",
        "rping -s -d mlx5_9, 1, There is no device"
    })
    void aMistakeIsNamed(String arguments, int status, String hint) throws InterruptedException {
        try (ChildProcess command = Cli.start(arguments)) {
            Cli.assertFails(command, status, hint);
        }
    }
}
