package io.verbena.sockets.programs;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.SoftRoceGuest;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The agent on a NIC, which is the kernel's Soft-RoCE in the rig's guest. */
@Tag("long")
class SoftRoceAgentTest {
    /** Echoes to itself until its counters show that 16 MiB have been read or written on the NIC. */
    static final class EchoProgram {
        static void main() throws Exception {
            var listener = new ServerSocket(0, 0, InetAddress.getLoopbackAddress());
            try (var client = new Socket(listener.getInetAddress(), listener.getLocalPort());
                    Socket server = listener.accept()) {
                Thread.ofPlatform()
                        .daemon()
                        .start(new FutureTask<>(() -> server.getInputStream().transferTo(server.getOutputStream())));
                var random = new Random(1);
                for (int i = 0; i < 3_000 && upgradedBytes() < 16 << 20; i++) {
                    var bytes = new byte[1 + random.nextInt(200_000)];
                    random.nextBytes(bytes);
                    client.getOutputStream().write(bytes);
                    if (!Arrays.equals(client.getInputStream().readNBytes(bytes.length), bytes))
                        throw new AssertionError("Wrong bytes");
                    Thread.sleep(100); // The guest has one slow processor, which the upgrade needs too.
                }
            }
            System.out.println("upgraded bytes " + upgradedBytes());
        }

        private static long upgradedBytes() throws ReflectiveOperationException {
            Object counters = Class.forName("io.verbena.sockets.VerbenaSockets")
                    .getMethod("counters")
                    .invoke(null);
            return (Long) ((Map<?, ?>) counters).get("bytes.upgraded");
        }
    }

    @Test
    @Timeout(value = SoftRoceGuest.TEST_TIMEOUT_MINUTES, unit = MINUTES)
    void aBusyConnectionMovesToTheNic() throws InterruptedException {
        List<String> command = AgentProcess.command(/* hasAgent= */ true, List.of(), EchoProgram.class);
        try (ChildProcess guest =
                SoftRoceGuest.start(ChildProcess.under(List.of("env", "VERBENA_DEVICE=rxe0"), command))) {
            assertThat(guest.awaitExit(SoftRoceGuest.TIMEOUT)).as("%s", guest).isZero();
            assertThat(guest.toString()).contains("upgraded to rxe0");
            assertThat(Long.parseLong(guest.awaitOutput("upgraded bytes ").strip()))
                    .isGreaterThanOrEqualTo(16 << 20);
        }
    }
}
