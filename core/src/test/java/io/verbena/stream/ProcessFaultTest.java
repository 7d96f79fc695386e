package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.shm.Leftovers;
import io.verbena.testing.Child;
import io.verbena.transport.Testbed;
import java.lang.management.ManagementFactory;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Real processes that are stopped and killed, and the resources of many connections. */
@ParameterizedClass
@ValueSource(strings = {"shm", "udp", "tcp"})
class ProcessFaultTest {
    @Parameter
    String device;

    @Test
    void aPauseLosesNothingAndAKilledPeerIsAnErrorAndNoEnd() throws Exception {
        try (var loopback = new Loopback(Testbed.options().device(device));
                Child child = Child.java(StreamProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            byte[] bytes = End.bytes(1, 4 << 20);
            child.pause();
            var _ = Loopback.inBackground(() -> channel.write(ByteBuffer.wrap(bytes)));
            Future<byte[]> echo =
                    Loopback.inBackground(() -> channel.inputStream().readNBytes(bytes.length));
            assertThatThrownBy(() -> echo.get(3, SECONDS)).isInstanceOf(TimeoutException.class);
            child.resume();
            assertThat(echo.get()).isEqualTo(bytes);

            child.kill();
            assertThatThrownBy(channel.inputStream()::read).isInstanceOf(SocketException.class);
            assertThatThrownBy(() -> channel.outputStream().write(1)).isInstanceOf(SocketException.class);
        }
    }

    @Test
    void aCloseFailsIfThePeerDiesBeforeItHasEverything() throws Exception {
        try (var loopback = new Loopback(Testbed.options().device(device));
                Child child = Child.java(StreamProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            child.pause();
            Loopback.fillEveryBuffer(channel);

            Future<Boolean> closed = Loopback.inBackground(() -> {
                channel.close();
                return true;
            });
            assertThatThrownBy(() -> closed.get(300, MILLISECONDS)).isInstanceOf(TimeoutException.class);
            child.kill();
            assertThatThrownBy(closed::get).hasCauseInstanceOf(SocketException.class);
        }
    }

    @Test
    void aPeerThatExitsRightAfterItsCloseHasDeliveredEverything() throws Exception {
        try (var loopback = new Loopback(Testbed.options().device(device));
                Child child = Child.java(StreamProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            channel.outputStream().write(End.bytes(2, 50_000));
            channel.shutdownOutput();
            child.awaitSuccess();

            assertThat(channel.inputStream().readAllBytes()).isEqualTo(End.bytes(2, 50_000));
        }
    }

    @Test
    @Tag("slow")
    @Timeout(300)
    void fiveThousandConnectionsLeaveNothingBehind() throws Exception {
        try (var loopback =
                new Loopback(Testbed.options().device(device), Host.options().preparedQueuePairs(0))) {
            connectAndClose(loopback, 100);
            List<String> before = Leftovers.now();
            long mapped = loopback.context.counters().get("pool.mapped_bytes");
            long heap = usedHeap();

            connectAndClose(loopback, 5000);

            // The pool's own mappings are checked by its counter.
            Leftovers.awaitReturnTo(before, held -> !held.contains("verbena-region"));
            assertThat(loopback.context.counters().get("pool.mapped_bytes")).isLessThanOrEqualTo(2 * mapped);
            assertThat(usedHeap() - heap).as("10,000 sockets of some KiB each").isLessThan(2 << 20);
            assertThat(loopback.endpoint.counters().get(device.equals("tcp") ? "streams.tcp" : "streams.rdma"))
                    .isEqualTo(2 * 5100);
        }
    }

    private static void connectAndClose(Loopback loopback, int cycles) throws Exception {
        for (int i = 0; i < cycles; i++) loopback.assertServes();
        Leftovers.await(() -> loopback.leasedBytes() == 0);
        assertThat(loopback.leasedBytes()).isZero();
    }

    private static long usedHeap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
