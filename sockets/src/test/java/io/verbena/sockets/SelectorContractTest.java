package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_ACCEPT;
import static java.nio.channels.SelectionKey.OP_CONNECT;
import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.net.ConnectException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.DatagramChannel;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.Pipe;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("race")
class SelectorContractTest extends SocketContract {
    private static SelectionKey register(SelectableChannel channel, Selector selector, int interest)
            throws IOException {
        return channel.configureBlocking(false).register(selector, interest);
    }

    @Test
    void readinessLastsForAsLongAsBytesAreUnread() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        SelectionKey key = register(pair.server(), selector, OP_READ);
        assertThat(selector.selectNow()).isZero();

        TestWaits.Call<Integer> selecting = TestWaits.start(selector::select).blocked();
        PatternBytes.write(pair.client(), PatternBytes.of(2));
        assertThat(selecting.result()).isOne();
        assertThat(selector.selectedKeys()).containsExactly(key);
        assertThat(key.readyOps()).isEqualTo(OP_READ);
        assertThat(selector.select()).as("keys whose readiness is new").isZero();

        for (int i = 0; i < 2; i++) {
            selector.selectedKeys().clear();
            assertThat(selector.selectNow()).isOne();
            PatternBytes.read(pair.server(), 1);
        }
        selector.selectedKeys().clear();
        assertThat(selector.select(20)).isZero();
    }

    @Test
    void aKeyThatHasBeenIdleWakesTheSelectorEachTime() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        register(pair.server(), selector, OP_READ);
        for (int i = 0; i < 5; i++) {
            for (int idle = 0; idle < i; idle++) assertThat(selector.select(2)).isZero();
            TestWaits.Call<Integer> selecting =
                    TestWaits.start(() -> selector.select(_ -> {})).blocked();
            PatternBytes.write(pair.client(), PatternBytes.of(1));
            assertThat(selecting.result()).isOne();
            PatternBytes.read(pair.server(), 1);
        }
    }

    @Test
    void onlyTheInterestIsReportedAndItAddsUpInTheSelectedSet() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        SelectionKey key = register(pair.server(), selector, 0);
        PatternBytes.write(pair.client(), PatternBytes.of(1));
        assertThat(selector.select(20)).isZero();

        assertThat(key.interestOpsOr(OP_WRITE)).isZero();
        assertThat(selector.select()).isOne();
        assertThat(key.readyOps()).isEqualTo(OP_WRITE);
        key.interestOps(OP_READ);
        assertThat(selector.select()).isOne();
        assertThat(key.readyOps()).isEqualTo(OP_READ | OP_WRITE);

        assertThat(key.interestOpsAnd(0)).isEqualTo(OP_READ);
        assertThatThrownBy(() -> key.interestOps(OP_ACCEPT)).isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> selector.selectedKeys().add(key)).isInstanceOf(UnsupportedOperationException.class);
        assertThatThrownBy(() -> selector.keys().remove(key)).isInstanceOf(UnsupportedOperationException.class);
        assertThatThrownBy(() -> selector.select(-1)).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void aFullChannelBecomesWritableWhenItsPeerReads() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        register(pair.server(), selector, OP_WRITE);
        byte[] bytes = PatternBytes.of(MORE_THAN_BUFFERS);
        ByteBuffer source = ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
        TestWaits.Call<Void> writing = TestWaits.<Void>start(() -> {
                    while (source.hasRemaining()) {
                        assertThat(selector.select(_ -> {})).isOne();
                        assertThat(pair.server().write(source)).isPositive();
                    }
                    return null;
                })
                .blocked();

        assertThat(Arrays.mismatch(PatternBytes.read(pair.client(), bytes.length), bytes))
                .isEqualTo(-1);
        writing.result();
    }

    @Test
    void theEndOfTheStreamIsReadable() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        register(pair.server(), selector, OP_READ);
        TestWaits.Call<Integer> selecting = TestWaits.start(selector::select).blocked();
        pair.client().close();

        assertThat(selecting.result()).isOne();
        assertThat(pair.server().read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    @Test
    void twoSelectorsBothHearOfOneByte() throws Exception {
        Pair<SocketChannel> pair = channels();
        List<Selector> selectors = List.of(openSelector(), openSelector());
        for (Selector selector : selectors) register(pair.server(), selector, OP_READ);
        for (int i = 0; i < 10; i++) {
            List<TestWaits.Call<Integer>> calls = selectors.stream()
                    .map(selector ->
                            TestWaits.start(() -> selector.select(_ -> {})).blocked())
                    .toList();
            PatternBytes.write(pair.client(), PatternBytes.of(1));
            for (TestWaits.Call<Integer> call : calls) assertThat(call.result()).isOne();
            PatternBytes.read(pair.server(), 1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void wakeUpsInterruptsAndClosingEndASelection(boolean isVirtual) throws Exception {
        Thread.Builder threads =
                isVirtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        SelectionKey key = register(pair.server(), selector, OP_READ);
        assertThat(selector.wakeup().wakeup().select()).isZero();
        assertThat(selector.wakeup().selectNow()).isZero();

        TestWaits.Call<Integer> woken =
                TestWaits.start(threads, selector::select).blocked();
        selector.wakeup();
        assertThat(woken.result()).isZero();

        TestWaits.Call<Boolean> interrupted = TestWaits.start(
                        threads, () -> selector.select() + selector.select() == 0 && Thread.interrupted())
                .blocked();
        interrupted.thread().interrupt();
        assertThat(interrupted.result()).isTrue();
        assertThat(pair.server().isOpen()).isTrue();

        TestWaits.Call<Integer> closed =
                TestWaits.start(threads, selector::select).blocked();
        selector.close();
        assertThat(closed.result()).isZero();
        assertThat(key.isValid()).isFalse();
        assertThat(pair.server().isRegistered()).isFalse();
        assertThatThrownBy(selector::selectNow).isInstanceOf(ClosedSelectorException.class);
        assertThatThrownBy(() -> pair.server().register(selector, 0)).isInstanceOf(ClosedSelectorException.class);
    }

    @Test
    void noWakeUpIsLost() throws Exception {
        Selector selector = openSelector();
        register(channels().server(), selector, OP_READ);
        int rounds = 5_000;
        var asked = new AtomicInteger();
        var seen = new AtomicInteger();
        TestWaits.Call<Void> loop = TestWaits.start(() -> {
            while (seen.get() < rounds) {
                selector.select();
                seen.set(asked.get());
            }
            return null;
        });
        for (int i = 1; i <= rounds; i++) {
            asked.set(i);
            selector.wakeup();
            for (int spins = 0; spins < 1000 && seen.get() < i; spins++) Thread.onSpinWait();
            while (seen.get() < i && !Thread.currentThread().isInterrupted()) LockSupport.parkNanos(1);
        }
        loop.result();
    }

    @Test
    void aCancelledKeyGoesWithTheNextSelection() throws Exception {
        Pair<SocketChannel> pair = channels();
        Selector selector = openSelector();
        SelectionKey key = register(pair.server(), selector, OP_READ | OP_WRITE);
        assertThat(selector.select()).isOne();
        assertThatThrownBy(() -> pair.server().configureBlocking(true))
                .isInstanceOf(IllegalBlockingModeException.class);

        key.cancel();
        assertThatThrownBy(key::readyOps).isInstanceOf(CancelledKeyException.class);
        assertThatThrownBy(() -> pair.server().register(selector, OP_READ)).isInstanceOf(CancelledKeyException.class);
        assertThat(selector.keys()).containsExactly(key);
        TestWaits.Call<byte[]> reading = TestWaits.start(
                        () -> PatternBytes.read((SocketChannel) pair.server().configureBlocking(true), 1))
                .blocked();
        assertThat(selector.selectNow()).isZero();
        assertThat(selector.keys()).isEmpty();
        assertThat(selector.selectedKeys()).isEmpty();
        PatternBytes.write(pair.client(), PatternBytes.of(1));
        assertThat(reading.result()).hasSize(1);

        SelectionKey again = register(pair.server(), selector, OP_WRITE);
        assertThat(selector.select()).isOne();
        pair.server().close();
        assertThat(again.isValid()).isFalse();
        assertThat(pair.client().read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }

    @Test
    void anActionMayNotSelectAndMayClose() throws Exception {
        Selector selector = openSelector();
        register(channels().server(), selector, OP_WRITE);
        assertThat(selector.select(
                        _ -> assertThatThrownBy(selector::selectNow).isInstanceOf(IllegalStateException.class)))
                .isOne();
        assertThat(selector.selectedKeys()).isEmpty();
        assertThatThrownBy(() -> selector.select(
                        _ -> assertThat(catchThrowable(selector::close)).isNull()))
                .isInstanceOf(ClosedSelectorException.class);
    }

    @Test
    void oneSelectorTakesEveryKindOfChannel(@TempDir Path folder) throws Exception {
        Pair<SocketChannel> pair = channels();
        SelectorProvider provider = serverHost.provider;
        Selector selector = openSelector();
        DatagramChannel datagrams = closeLater(provider.openDatagramChannel()).bind(SocketHost.ANY_PORT);
        Pipe pipe = provider.openPipe();
        ServerSocketChannel listener = closeLater(serverHost.listen());
        ServerSocketChannel unix = closeLater(provider.openServerSocketChannel(StandardProtocolFamily.UNIX))
                .bind(UnixDomainSocketAddress.of(folder.resolve("socket")));
        ServerSocketChannel plainListener = closeLater(SocketHost.PLAIN.listen());
        SocketChannel toPlain = closeLater(serverHost.connect(plainListener));
        List<SelectionKey> keys = List.of(
                register(pair.server(), selector, OP_READ),
                register(datagrams, selector, OP_READ),
                register(closeLater(pipe.source()), selector, OP_READ),
                register(listener, selector, OP_ACCEPT),
                register(unix, selector, OP_ACCEPT),
                register(toPlain, selector, OP_READ));
        List<Callable<?>> events = List.of(
                () -> pair.client().write(ByteBuffer.allocate(1)),
                () -> datagrams.send(ByteBuffer.allocate(1), datagrams.getLocalAddress()),
                () -> closeLater(pipe.sink()).write(ByteBuffer.allocate(1)),
                () -> closeLater(SocketHost.PLAIN.connect(listener)),
                () -> closeLater(SocketChannel.open(unix.getLocalAddress())),
                () -> closeLater(plainListener.accept()).write(ByteBuffer.allocate(1)));

        for (int i = 0; i < keys.size(); i++) {
            TestWaits.Call<Integer> selecting =
                    TestWaits.start(selector::select).blocked();
            events.get(i).call();
            assertThat(selecting.result()).isOne();
            assertThat(selector.selectedKeys()).containsExactly(keys.get(i));
            selector.selectedKeys().clear();
            keys.get(i).interestOps(0);
        }
        for (SelectionKey key : keys) key.interestOps(key.channel().validOps() & (OP_READ | OP_ACCEPT));
        assertThat(selector.selectNow()).isEqualTo(keys.size());
        keys.get(1).cancel();
        assertThat(datagrams.configureBlocking(true).isBlocking()).isTrue();
    }

    @Test
    void aPipeThatIsClosedDuringASelectionEnds() throws Exception {
        Selector selector = openSelector();
        var isDone = new AtomicBoolean();
        TestWaits.Call<Void> loop = TestWaits.start(() -> {
            while (!isDone.get()) selector.select();
            return null;
        });
        for (int i = 0; i < 200; i++) {
            Pipe pipe = serverHost.provider.openPipe();
            register(pipe.sink(), selector, 0);
            if (i % 2 == 0) selector.wakeup();
            pipe.sink().close();
            selector.wakeup();
            try (Pipe.SourceChannel source = pipe.source()) {
                source.configureBlocking(false);
                TestWaits.until(
                        () -> selector.wakeup().isOpen() && source.read(ByteBuffer.allocate(1)) < 0,
                        () -> "the pipe's end");
            }
        }
        isDone.set(true);
        selector.wakeup();
        loop.result();
    }

    @Test
    void aNonBlockingConnectIsReportedAndSoIsItsRefusal() throws Exception {
        Selector selector = closeLater(clientHost.provider.openSelector());
        SocketChannel channel = closeLater(clientHost.provider.openSocketChannel());
        SelectionKey key = register(channel, selector, OP_CONNECT);
        assertThat(channel.connect(closeLater(serverHost.listen()).getLocalAddress()))
                .isFalse();
        assertThat(selector.select(_ -> {})).isOne();
        assertThat(key.isConnectable()).isTrue();
        assertThat(channel.finishConnect()).isTrue();
        key.interestOps(OP_WRITE);
        assertThat(selector.select(_ -> {})).isOne();
        key.cancel();

        SocketChannel refused = closeLater(clientHost.provider.openSocketChannel());
        SelectionKey refusedKey = register(refused, selector, OP_CONNECT);
        assertThat(refused.connect(closeLater(new ReservedPort()).address())).isFalse();
        assertThat(selector.select(_ -> {})).isOne();
        assertThatThrownBy(refused::finishConnect).isInstanceOf(ConnectException.class);
        assertThat(refusedKey.isValid()).isFalse();
    }
}
