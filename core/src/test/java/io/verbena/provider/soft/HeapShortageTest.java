package io.verbena.provider.soft;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests a process whose heap is full for a while, just as new peers reach its device and its coordinator. */
@Tag("slow")
class HeapShortageTest {
    static final class HeapFillingProcess {
        private static Object[] ballast;

        private HeapFillingProcess() {}

        /** Connects a queue pair to each address that it reads. "hoard" fills its heap until one more byte arrives. */
        public static void main(String[] arguments) throws IOException {
            var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
            Coordinator.listen(Testbed.options().build(), address);
            Host host = Host.on(Device.open("shm"));
            var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String line = input.readLine(); line != null; line = input.readLine()) {
                if (line.equals("hoard")) {
                    fillHeap();
                    continue;
                }
                RcQueuePair pair = host.rc(QueuePairOptions.defaults());
                pair.connect(QueuePairAddress.fromBytes(HexFormat.of().parseHex(line)));
                pair.tryReceive(0, host.memory, 0, 8);
                System.out.println(
                        line + " " + HexFormat.of().formatHex(pair.address().toBytes()));
            }
        }

        private static void fillHeap() throws IOException {
            byte[] full = "full\n".getBytes(StandardCharsets.UTF_8);
            var output = new FileOutputStream(FileDescriptor.out);
            var input = new FileInputStream(FileDescriptor.in);
            output.write(full, 0, 0);
            var _ = input.available();
            var _ = input.read(full, 0, 0);
            for (int size = 1 << 16; size > 0; size /= 4) {
                try {
                    while (true) {
                        Object[] more = new Object[size];
                        more[0] = ballast;
                        ballast = more;
                    }
                } catch (OutOfMemoryError _) {
                    // Smaller arrays may still fit.
                }
            }
            output.write(full, 0, full.length);
            var _ = input.read(full, 0, 1);
            ballast = null;
            System.getLogger("victim").log(System.Logger.Level.WARNING, "Logging works.", new IOException());
            System.out.println("free");
        }
    }

    private static QueuePairAddress askForPair(ChildProcess child, RcQueuePair own) throws Exception {
        String address = HexFormat.of().formatHex(own.address().toBytes());
        child.println(address);
        String answer = child.awaitOutput(address + " ");
        return QueuePairAddress.fromBytes(HexFormat.of().parseHex(answer.substring(answer.indexOf(' ') + 1)));
    }

    private static void assertServes(ChildProcess child, Host host) throws Exception {
        RcQueuePair pair = host.rc(QueuePairOptions.defaults());
        pair.connect(askForPair(child, pair));
        pair.trySend(1, host.memory, 0, 8);
        assertThat(host.next().status()).as("a send to %s", child).isEqualTo(Status.SUCCESS);
    }

    @Test
    void aDeviceAndACoordinatorWorkAgainAfterTheHeapWasFull() throws Exception {
        try (ReservedPort port = new ReservedPort();
                Context context = Context.open(Testbed.options().device("udp").build());
                Device early = Device.open("shm");
                Device late = Device.open("shm")) {
            List<String> command =
                    new ArrayList<>(ChildProcess.javaCommand(HeapFillingProcess.class, "" + port.number()));
            command.add(1, "-Xmx24m");
            try (ChildProcess child = ChildProcess.start(command)) {
                ControlPlane plane = Coordinator.at(context, "127.0.0.1", port.number());
                plane.claim(1, Testbed.PATIENCE).join().publish("name", new byte[] {1});
                assertServes(child, Host.on(early));
                Host host = Host.on(late);
                RcQueuePair duringShortage = host.rc(QueuePairOptions.defaults());
                QueuePairAddress peer = askForPair(child, duringShortage);

                child.println("hoard");
                child.awaitOutput("full");
                CompletableFuture<ControlPlane.Claim> claim = plane.claim(2, Testbed.PATIENCE);
                duringShortage.connect(peer);
                duringShortage.trySend(0, host.memory, 0, 8);
                assertThat(host.next().id())
                        .as("the send, which may end either way")
                        .isZero();
                assertThat(plane.claim(3, Testbed.SHORT_TIMEOUT))
                        .as("a claim in the shortage")
                        .failsWithin(Testbed.PATIENCE);
                child.println("");
                child.awaitOutput("free");

                assertThat(claim.join()
                                .await(1, "name", new byte[0], Testbed.PATIENCE)
                                .join())
                        .contains(new byte[] {1});
                assertServes(child, host);
                child.awaitError("java.lang.OutOfMemoryError");
            }
        }
    }
}
