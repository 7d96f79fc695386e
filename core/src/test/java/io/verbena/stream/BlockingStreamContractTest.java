package io.verbena.stream;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ThreadStacks;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The blocking layer behaves as a socket does. */
@ParameterizedClass
@MethodSource("io.verbena.stream.PolledHosts#threadedPaths")
@Tag("race")
class BlockingStreamContractTest {
    private static final Duration SHORT = Duration.ofMillis(100);
    private static final int TOO_MUCH = 32 << 20;

    private final PolledHosts hosts;
    private BlockingStreamEndpoint client;
    private BlockingStreamEndpoint server;
    private ServerStreamChannel listener;
    private StreamChannel near;
    private StreamChannel far;

    BlockingStreamContractTest(String path) {
        hosts = new PolledHosts(path);
    }

    private void connect(StreamOptions.Builder options) throws IOException {
        client = BlockingStreamEndpoint.open(hosts.newContext(Testbed.options()), options.build());
        server = BlockingStreamEndpoint.open(
                hosts.newContext(Testbed.options()), PolledHost.options().build());
        listener = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        near = client.connect("127.0.0.1", listener.address().getPort());
        far = listener.accept();
    }

    @AfterEach
    void everyBufferComesBack() {
        hosts.close();
    }

    /** Runs the call on a virtual thread. */
    private static <T> Future<T> inBackground(Callable<T> action) {
        var task = new FutureTask<>(action);
        Thread.startVirtualThread(task);
        return task;
    }

    private static Future<?> blocked(Callable<?> action) {
        var task = new FutureTask<>(action);
        ThreadStacks.awaitInside(Thread.startVirtualThread(task), "BlockingWait.await");
        assertThatThrownBy(() -> task.get(100, MILLISECONDS)).isInstanceOf(TimeoutException.class);
        return task;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theViewsCarryAnEchoThatIsLargerThanAllBuffers(boolean busyPolling) throws Exception {
        connect(PolledHost.options().busyPolling(busyPolling));
        byte[] bytes = RecordingSocket.bytes(1, 3_000_000);
        Future<Long> echoed = inBackground(() -> {
            try (OutputStream output = far.outputStream()) {
                return far.inputStream().transferTo(output);
            }
        });
        Future<byte[]> answer = inBackground(near.inputStream()::readAllBytes);
        near.outputStream().write(bytes[0]);
        near.write(
                new ByteBuffer[] {ByteBuffer.wrap(bytes, 1, 999), ByteBuffer.wrap(bytes, 1000, bytes.length - 1000)});
        near.shutdownOutput();

        assertThat(answer.get()).isEqualTo(bytes);
        assertThat(echoed.get()).isEqualTo(bytes.length);
        assertThat(near.inputStream().read()).isEqualTo(-1);
        assertThat(far.isOpen()).isFalse();
    }

    @Test
    void aLeaseMayBeFilledAgainAsSoonAsItsWriteReturns() throws Exception {
        connect(PolledHost.options());
        Future<byte[]> taken = inBackground(() -> {
            var all = new ByteArrayOutputStream();
            for (Optional<Lease> next = far.take(); next.isPresent(); next = far.take()) {
                try (Lease block = next.get()) {
                    all.write(block.segment().toArray(JAVA_BYTE));
                }
            }
            return all.toByteArray();
        });
        byte[] bytes = RecordingSocket.bytes(2, 10 * 200_100);
        try (Lease lease = client.context().lease(200_100)) {
            for (int i = 0; i < 10; i++) {
                MemorySegment.copy(bytes, i * 200_100, lease.segment(), JAVA_BYTE, 0, 200_100);
                near.write(lease);
            }
        }
        near.close();

        assertThat(taken.get()).isEqualTo(bytes);
        assertThat(far.counters().get("bytes.read_without_copy") > 0).isEqualTo(!hosts.isOnTcp);
    }

    @Test
    void timeoutsLeaveTheStreamUsable() throws Exception {
        connect(PolledHost.options());
        near.setReadTimeout(SHORT);
        near.setWriteTimeout(SHORT);
        listener.setAcceptTimeout(SHORT);
        byte[] bytes = RecordingSocket.bytes(3, TOO_MUCH);
        ByteBuffer source = ByteBuffer.wrap(bytes);

        assertThatThrownBy(listener::accept).isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(near.inputStream()::read)
                .isInstanceOf(SocketTimeoutException.class)
                .hasMessageContaining("100 ms");
        assertThatThrownBy(() -> near.write(source))
                .isInstanceOfSatisfying(
                        SocketTimeoutException.class,
                        late -> assertThat(late.bytesTransferred).isEqualTo(source.position()));
        near.shutdownOutput();
        assertThat(far.inputStream().readAllBytes()).isNotEmpty().isEqualTo(Arrays.copyOf(bytes, source.position()));
        far.outputStream().write(7);
        near.setReadTimeout(Duration.ZERO);
        assertThat(near.inputStream().read()).isEqualTo(7);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCloseWakesAReadAWriteAndAnAccept(boolean closesEndpoints) throws Exception {
        connect(PolledHost.options());
        List<Future<?>> calls = List.of(
                blocked(near.inputStream()::read),
                blocked(() -> near.write(ByteBuffer.allocate(TOO_MUCH))),
                blocked(listener::accept));
        if (closesEndpoints) {
            client.abort();
            server.close();
        } else {
            near.abort();
            listener.close();
        }

        for (Future<?> call : calls) assertThatThrownBy(call::get).hasCauseInstanceOf(AsynchronousCloseException.class);
        assertThatThrownBy(near.inputStream()::read).isExactlyInstanceOf(ClosedChannelException.class);
        near.close();
    }

    @Test
    void anOrderlyCloseWakesAReadAndAWriteAndDeliversWhatWasTaken() throws Exception {
        connect(PolledHost.options());
        ByteBuffer source = ByteBuffer.allocate(TOO_MUCH);
        List<Future<?>> calls = List.of(blocked(near.inputStream()::read), blocked(() -> near.write(source)));
        Future<?> closed = inBackground(
                Executors.callable(() -> assertThatCode(near::close).doesNotThrowAnyException()));
        for (Future<?> call : calls) assertThatThrownBy(call::get).hasCauseInstanceOf(AsynchronousCloseException.class);
        assertThat(far.inputStream().readAllBytes()).hasSize(source.position());
        closed.get();
    }

    @Test
    void aReaderThatEndsItsOwnOutputLateStillGetsAllFromAnEndpointThatHasClosed() throws Exception {
        connect(PolledHost.options().receiveDepth(128).sendDepth(128));
        near.setWriteTimeout(SHORT.multipliedBy(5));
        ByteBuffer source = ByteBuffer.allocate(TOO_MUCH);
        assertThatThrownBy(() -> near.write(source)).isInstanceOf(SocketTimeoutException.class);
        // This is enough for the close to hand the rest to the kernel, but not for the kernel to send it.
        int early = far.inputStream().readNBytes(source.position() / 2).length;
        near.close();
        var closed = new FutureTask<>(client::close, true);
        Thread.ofPlatform().start(closed);
        Thread.sleep(SHORT);
        far.shutdownOutput();
        Thread.sleep(SHORT);
        assertThat(early + far.inputStream().readAllBytes().length).isEqualTo(source.position());
        closed.get();
    }

    @Test
    void takingNeedsNoRoomInThePoolToWaitOrToFindTheEnd() throws Exception {
        connect(PolledHost.options());
        List<Lease> all = new ArrayList<>();
        for (long size = 1 << 24; size >= 256; size /= 2) {
            for (Lease lease = server.context().tryLease(size);
                    lease != null;
                    lease = server.context().tryLease(size)) all.add(lease);
        }
        Future<?> taken = blocked(far::take);
        near.close();
        assertThat(taken.get()).isEqualTo(Optional.empty());
        all.forEach(Lease::close);
    }

    @Test
    void theCopyThresholdDecidesWhatIsShared() throws Exception {
        connect(PolledHost.options().copyThreshold(2000));
        try (Lease lease = client.context().lease(2000);
                Lease less = lease.slice(0, 1999)) {
            near.write(less);
            near.write(lease);
        }
        assertThat(near.counters().get("bytes.written_without_copy")).isEqualTo(hosts.sendsLeasesInPlace ? 2000 : 0);
        assertThat(far.inputStream().readNBytes(3999)).hasSize(3999);
    }

    @Test
    void aPeersCloseWakesABlockedWriteAndShuttingTheInputABlockedRead() throws Exception {
        connect(PolledHost.options());
        Future<?> read = blocked(near.inputStream()::read);
        Future<?> write = blocked(() -> near.write(ByteBuffer.allocate(TOO_MUCH)));

        near.shutdownInput();
        assertThat(read.get()).isEqualTo(-1);
        far.close();
        assertThatThrownBy(write::get).hasCauseInstanceOf(SocketException.class);
    }

    @Test
    void anInterruptEndsAWaitAndLosesNothing() throws Exception {
        connect(PolledHost.options().busyPolling(true));
        Thread.currentThread().interrupt();
        assertThatThrownBy(near.inputStream()::read).isExactlyInstanceOf(InterruptedIOException.class);
        assertThat(Thread.interrupted()).isTrue();

        far.outputStream().write(new byte[] {1, 2});
        assertThat(near.inputStream().read()).isOne();
        assertThat(near.inputStream().available()).isOne();
    }

    @Test
    void aReaderThatOnlyAsksWhatIsAvailableLearnsOfNewBytes() throws Exception {
        Duration never = Duration.ofMinutes(10);
        server = BlockingStreamEndpoint.open(
                hosts.newContext(Testbed.options().peerTimeout(never)),
                PolledHost.options().keepAliveInterval(never).build());
        listener = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        near = server.connect("127.0.0.1", listener.address().getPort());
        far = listener.accept();

        for (int value = 0; value < 3; value++) {
            near.outputStream().write(value);
            for (int looks = 0; looks < 1000 && far.available() == 0; looks++) Thread.sleep(10);
            assertThat(far.available()).isOne();
            Thread.sleep(SHORT); // The endpoint's thread falls asleep.
            assertThat(far.inputStream().read()).isEqualTo(value);
        }
    }

    @Test
    void closingAListenerAbortsTheStreamsThatNobodyHasAccepted() throws Exception {
        connect(PolledHost.options());
        StreamChannel unwanted = client.connect("127.0.0.1", listener.address().getPort());
        listener.close();

        assertThatThrownBy(unwanted.inputStream()::read).isInstanceOf(SocketException.class);
        assertThatThrownBy(() -> client.connect("127.0.0.1", listener.address().getPort()))
                .isInstanceOf(ConnectException.class)
                .hasMessageContaining("Start the listener");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingAnEndpointOrItsContextWakesAWriteAndDeliversWhatWasTaken(boolean closesContext) throws Exception {
        connect(PolledHost.options());
        ByteBuffer source = ByteBuffer.allocate(TOO_MUCH);
        Future<?> write = blocked(() -> near.write(source));

        Future<?> closed = inBackground(Executors.callable(closesContext ? client.context()::close : client::close));

        assertThatThrownBy(write::get).hasCauseInstanceOf(AsynchronousCloseException.class);
        assertThat(far.inputStream().readAllBytes()).hasSize(source.position());
        closed.get();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 3, 900_000})
    void closingAnEndpointDoesNotWaitForAPeerThatStaysOpenAndDoesNotRead(int size) throws Exception {
        connect(PolledHost.options().closeTimeout(Duration.ofDays(1)));
        near.outputStream().write(RecordingSocket.bytes(4, size));

        client.close();

        assertThat(far.inputStream().readAllBytes()).isEqualTo(RecordingSocket.bytes(4, size));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCloseThrowsOnceIfAPeerHasDroppedBytesBeforeIt(boolean closesChannel) throws Exception {
        connect(PolledHost.options());
        near.outputStream().write(new byte[5000]);
        ProcessResources.await(() -> far.available() > 0);
        server.abort();
        ProcessResources.await(() -> client.counters().get("streams.failed") == 1);

        if (closesChannel) assertThatThrownBy(near::close).hasMessageContaining("may not have arrived");
        else assertThatThrownBy(client.context()::close).hasMessageContaining("a stream may have lost bytes");

        client.close();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStreamThatHadArrivedWholeIsAcceptedAfterItsListenerHasClosedOrElseReported(boolean accepts) throws Exception {
        connect(PolledHost.options());
        BlockingStreamEndpoint sender = BlockingStreamEndpoint.open(client.context());
        StreamChannel whole = sender.connect("127.0.0.1", listener.address().getPort());
        StreamChannel partial = client.connect("127.0.0.1", listener.address().getPort());
        ProcessResources.await(() -> server.driver.locked(
                () -> server.counters().get("streams.rdma") + server.counters().get("streams.tcp") == 3));
        partial.outputStream().write(new byte[] {4});
        whole.outputStream().write(new byte[] {1, 2, 3});
        // The endpoint's close returns only when the server has confirmed the stream.
        sender.close();

        listener.close();

        assertThatThrownBy(partial.inputStream()::read).isInstanceOf(SocketException.class);
        if (!accepts) {
            assertThatThrownBy(server::close).hasMessageContaining("Nobody accepted");
            return;
        }
        assertThat(listener.accept().inputStream().readAllBytes()).containsExactly(1, 2, 3);
        assertThatThrownBy(listener::accept).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    void aStreamThatWasConfirmedDuringItsHandshakeIsAcceptedAfterItsListenerHasClosed() throws Exception {
        connect(PolledHost.options());
        PolledHost sender = hosts.add();
        RecordingSocket whole = new RecordingSocket(
                sender.endpoint.connect("127.0.0.1", listener.address().getPort(), sender), true);
        sender.stopPolling.run();
        // The sender confirms in a poll, so the server is held still from that poll on.
        boolean[] isHeld = {false};
        var _ = hosts.bed.keepPolling(
                () -> {
                    if (!isHeld[0]) server.driver.lock();
                    int work = sender.endpoint.poll();
                    isHeld[0] = whole.isConnected;
                    if (!isHeld[0]) server.driver.unlock();
                    return work;
                },
                sender.endpoint::join);
        try {
            whole.send(new byte[] {1, 2, 3}).then(StreamSocket::close);
            hosts.bed.until(() -> hosts.isOnTcp ? whole.isConnected : whole.disconnects == 1);
            listener.close();
        } finally {
            if (isHeld[0]) server.driver.unlock();
        }

        hosts.bed.until(() -> whole.disconnects == 1);
        // On TCP nothing is confirmed before the server has finished its handshake, so the sender hears of the loss.
        if (hosts.isOnTcp) assertThat(whole.socket.closeFailure()).isPresent();
        else assertThat(listener.accept().inputStream().readAllBytes()).containsExactly(1, 2, 3);
        assertThatThrownBy(listener::accept).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    void closingAnEndpointDoesNotWaitForAPeerThatOnlyTheSameThreadPolls() throws Exception {
        PolledHost polled = hosts.add();
        client = BlockingStreamEndpoint.open(hosts.newContext(Testbed.options()));
        Future<StreamChannel> dialled =
                inBackground(() -> client.connect(polled.address.getHostString(), polled.address.getPort()));
        hosts.bed.until(() -> !polled.accepted.isEmpty());
        dialled.get().outputStream().write(RecordingSocket.bytes(5, 5000));

        client.close();

        RecordingSocket reader = polled.accepted.getFirst();
        hosts.bed.until(reader::isOver);
        assertThat(reader.received.toByteArray()).isEqualTo(RecordingSocket.bytes(5, 5000));
        assertThat(reader.hasSeenEnd).isTrue();
    }

    @Test
    void anErrorInTheEndpointsThreadFailsItsCallsAndItsPeers() throws Exception {
        connect(PolledHost.options());
        Future<?> read = blocked(near.inputStream()::read);

        client.driver.run(() -> near.socket().setHandler(_ -> {
            throw new OutOfMemoryError("for a moment");
        }));
        far.outputStream().write(1);

        assertThatThrownBy(read::get).hasMessageContaining("for a moment");
        assertThatThrownBy(far.inputStream()::read).isInstanceOf(SocketException.class);
        assertThatThrownBy(() -> near.outputStream().write(1)).hasMessageContaining("for a moment");
    }
}
