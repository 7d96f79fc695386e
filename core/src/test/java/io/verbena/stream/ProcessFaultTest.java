package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.verbena.base.RdmaException;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.management.ManagementFactory;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executors;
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
        try (var loopback = new LoopbackServer(Testbed.options().device(device));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            byte[] bytes = RecordingSocket.bytes(1, 4 << 20);
            child.pause();
            var _ = LoopbackServer.inBackground(() -> channel.write(ByteBuffer.wrap(bytes)));
            Future<byte[]> echo =
                    LoopbackServer.inBackground(() -> channel.inputStream().readNBytes(bytes.length));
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
        try (var loopback = new LoopbackServer(Testbed.options().device(device));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            child.pause();
            LoopbackServer.fillEveryBuffer(channel);

            Future<Boolean> closed = LoopbackServer.inBackground(() -> {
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
        try (var loopback = new LoopbackServer(Testbed.options().device(device));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            channel.outputStream().write(RecordingSocket.bytes(2, 50_000));
            channel.shutdownOutput();
            child.awaitSuccess();

            assertThat(channel.inputStream().readAllBytes()).isEqualTo(RecordingSocket.bytes(2, 50_000));
        }
    }

    @Test
    void aLeaseThatIsFilledAgainAfterItsWriteHasTimedOutChangesNothing() throws Exception {
        refillWhileThePeerIsStopped(false);
    }

    @Test
    @Tag("slow")
    void aLeaseThatIsFilledAgainAfterItsStreamHasFailedChangesNothing() throws Exception {
        refillWhileThePeerIsStopped(true);
    }

    /** The peer is stopped, so the device still has the lease when the write gives up. */
    private void refillWhileThePeerIsStopped(boolean pauseOutlastsStream) throws Exception {
        var options = Testbed.options().device(device);
        if (pauseOutlastsStream) options.peerTimeout(Testbed.SHORT_TIMEOUT);
        try (var loopback = new LoopbackServer(
                        options, PolledHost.options().blockBytes(64 << 10).receiveDepth(16));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device, "count");
                Lease lease = loopback.context.lease(16 << 20)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            child.awaitOutput("accepted");
            child.pause();
            channel.setWriteTimeout(Duration.ofMillis(50));
            Future<Integer> taken = LoopbackServer.inBackground(() -> {
                var late = catchThrowableOfType(SocketTimeoutException.class, () -> channel.write(lease));
                lease.segment().fill((byte) 1);
                return late.bytesTransferred;
            });
            try {
                taken.get(pauseOutlastsStream ? Testbed.PATIENCE.toMillis() : 300, MILLISECONDS);
            } catch (TimeoutException _) {
                // The write is waiting for the device.
            }
            child.resume();
            assertThat(taken.get()).isPositive();
            if (pauseOutlastsStream) channel.abort();
            else channel.close();

            assertThat(child.awaitOutput("changed bytes: ")).isEqualTo("0");
            if (!pauseOutlastsStream)
                assertThat(child.awaitOutput("all bytes: ")).isEqualTo("" + taken.get());
        }
    }

    @Test
    void closingAnEndpointThrowsIfThePeerDiesBeforeItHasEverything() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options().device(device));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device)) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));
            child.pause();
            channel.outputStream().write(new byte[500_000]);
            Future<Object> closed = LoopbackServer.inBackground(Executors.callable(loopback.endpoint::close));
            ProcessResources.await(() -> !channel.isOpen());

            child.kill();

            assertThatThrownBy(closed::get)
                    .hasCauseInstanceOf(RdmaException.class)
                    .hasMessageContaining("lost bytes");
        }
    }

    @Test
    @Tag("slow")
    void aShutdownHookThatClosesTheContextDeliversEverything() throws Exception {
        try (var loopback = new LoopbackServer(Testbed.options().device(device));
                ChildProcess child = ChildProcess.java(StreamServerProcess.class, device, "exit")) {
            StreamChannel channel =
                    loopback.endpoint.connect("127.0.0.1", Integer.parseInt(child.awaitOutput("port ")));

            assertThat(channel.inputStream().readAllBytes()).isEqualTo(RecordingSocket.bytes(3, 4 << 20));
            child.awaitSuccess();
        }
    }

    @Test
    @Tag("slow")
    @Timeout(300)
    void fiveThousandConnectionsLeaveNothingBehind() throws Exception {
        try (var loopback = new LoopbackServer(
                Testbed.options().device(device), PolledHost.options().preparedQueuePairs(0))) {
            connectAndClose(loopback, 100);
            List<String> before = ProcessResources.now();
            long mapped = loopback.context.counters().get("pool.mapped_bytes");
            long heap = usedHeap();

            connectAndClose(loopback, 5000);

            // The pool's own mappings are checked by its counter.
            ProcessResources.awaitReturnTo(before, held -> !held.contains("verbena-region"));
            assertThat(loopback.context.counters().get("pool.mapped_bytes")).isLessThanOrEqualTo(2 * mapped);
            assertThat(usedHeap() - heap).as("10,000 sockets of some KiB each").isLessThan(2 << 20);
            assertThat(loopback.endpoint.counters().get(device.equals("tcp") ? "streams.tcp" : "streams.rdma"))
                    .isEqualTo(2 * 5100);
        }
    }

    private static void connectAndClose(LoopbackServer loopback, int cycles) throws Exception {
        for (int i = 0; i < cycles; i++) loopback.assertServes();
        ProcessResources.await(() -> loopback.leasedBytes() == 0);
        assertThat(loopback.leasedBytes()).isZero();
    }

    private static long usedHeap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
