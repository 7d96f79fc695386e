package io.verbena.sockets;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.testing.ReservedPort;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.ConnectException;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.nio.channels.IllegalBlockingModeException;
import java.nio.channels.NoConnectionPendingException;
import java.nio.channels.NotYetBoundException;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("race")
class ChannelContractTest extends SocketContract {

    private final ByteBuffer buffer = ByteBuffer.allocate(100);

    @Test
    void aBlockingWriteTakesEverythingWhileThePeerReads() throws Exception {
        Pair<SocketChannel> pair = channels();
        byte[] bytes = PatternBytes.of(MORE_THAN_BUFFERS);
        ByteBuffer source = ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
        TestWaits.Call<Integer> writing =
                TestWaits.start(() -> pair.client().write(source)).blocked();

        assertThat(Arrays.mismatch(PatternBytes.read(pair.server(), bytes.length), bytes))
                .isEqualTo(-1);
        assertThat(writing.result()).isEqualTo(bytes.length);
    }

    @Test
    void bothEndsCanWriteAMebibyteBeforeEitherReads() throws Exception {
        Pair<SocketChannel> pair = channels();
        byte[] bytes = PatternBytes.of(1 << 20);
        pair.client().write(ByteBuffer.wrap(bytes));
        pair.server().write(ByteBuffer.wrap(bytes));

        assertThat(PatternBytes.read(pair.client(), bytes.length)).isEqualTo(bytes);
        assertThat(PatternBytes.read(pair.server(), bytes.length)).isEqualTo(bytes);
    }

    @Test
    void nonBlockingCallsReturnZeroInPlaceOfWaiting() throws Exception {
        Pair<SocketChannel> pair = channels();
        pair.client().configureBlocking(false);
        assertThat(pair.client().read(buffer)).isZero();

        ByteBuffer source = ByteBuffer.allocateDirect(MORE_THAN_BUFFERS)
                .put(PatternBytes.of(MORE_THAN_BUFFERS))
                .flip();
        while (pair.client().write(source) > 0) {}
        int taken = source.position();
        assertThat(taken).isStrictlyBetween(0, MORE_THAN_BUFFERS);
        assertThat(Arrays.mismatch(PatternBytes.read(pair.server(), taken), PatternBytes.of(taken)))
                .isEqualTo(-1);
    }

    @Test
    void gatheringAndScatteringKeepTheOrderAndSkipEmptyBuffers() throws Exception {
        Pair<SocketChannel> pair = channels();
        ByteBuffer empty = ByteBuffer.allocate(0);
        ByteBuffer[] sources = {
            buffer,
            ByteBuffer.wrap(PatternBytes.of(3)).asReadOnlyBuffer(),
            empty,
            ByteBuffer.wrap(PatternBytes.at(3, 7))
        };
        assertThat(pair.client().write(sources, 1, 3)).isEqualTo(10);
        TestWaits.until(() -> pair.server().socket().getInputStream().available() == 10, () -> "10 bytes");

        ByteBuffer[] targets = {empty, ByteBuffer.allocateDirect(4), ByteBuffer.allocate(6), buffer};
        assertThat(pair.server().read(targets)).isEqualTo(10);
        assertThat(targets[1].flip()).isEqualTo(ByteBuffer.wrap(PatternBytes.of(4)));
        assertThat(targets[2].array()).isEqualTo(PatternBytes.at(4, 6));
        assertThat(buffer.position()).isZero();
    }

    @Test
    void emptyAndReadOnlyBuffersAreTreatedAsTheJdkDoes() throws Exception {
        SocketChannel channel = channels().client();
        assertThat(channel.read(ByteBuffer.allocate(0))).isZero();
        assertThat(channel.write(ByteBuffer.allocate(0))).isZero();
        assertThat(channel.read(new ByteBuffer[0])).isZero();
        assertThatThrownBy(() -> channel.read(buffer.asReadOnlyBuffer())).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void aHalfClosedConnectionStillCarriesTheOtherDirection() throws Exception {
        Pair<SocketChannel> pair = channels();
        TestWaits.Call<byte[]> reading = TestWaits.start(
                        () -> pair.server().socket().getInputStream().readAllBytes())
                .blocked();
        PatternBytes.write(pair.client(), PatternBytes.of(5));
        pair.client().shutdownOutput().shutdownOutput();

        assertThat(reading.result()).isEqualTo(PatternBytes.of(5));
        assertThatThrownBy(() -> pair.client().write(buffer)).isInstanceOf(ClosedChannelException.class);
        assertThat(pair.client().isOpen()).isTrue();
        assertThat(pair.client().socket().isOutputShutdown()).isTrue();
        for (int i = 0; i < 3; i++) {
            TestWaits.Call<byte[]> answer =
                    TestWaits.start(() -> PatternBytes.read(pair.client(), 7)).blocked();
            PatternBytes.write(pair.server(), PatternBytes.of(7));
            assertThat(answer.result()).isEqualTo(PatternBytes.of(7));
        }
    }

    @Test
    void shuttingDownTheInputEndsAReadAndLeavesTheOutput() throws Exception {
        Pair<SocketChannel> pair = channels();
        TestWaits.Call<Integer> reading =
                TestWaits.start(() -> pair.client().read(buffer)).blocked();
        pair.client().shutdownInput();

        assertThat(reading.result()).isEqualTo(-1);
        assertThat(pair.client().socket().isInputShutdown()).isTrue();
        for (int i = 0; i < 3; i++) PatternBytes.write(pair.client(), PatternBytes.at(i, 1));
        assertThat(PatternBytes.read(pair.server(), 3)).isEqualTo(PatternBytes.of(3));
    }

    @Test
    void whatWasWrittenBeforeACloseIsReadBeforeTheEnd() throws Exception {
        Pair<SocketChannel> pair = channels();
        pair.client().write(ByteBuffer.wrap(PatternBytes.of(1 << 20)));
        pair.client().close();

        assertThat(pair.server().socket().getInputStream().readAllBytes()).isEqualTo(PatternBytes.of(1 << 20));
        assertThat(pair.server().read(buffer)).isEqualTo(-1);
        assertThatThrownBy(() -> pair.client().read(buffer)).isExactlyInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> pair.client().write(buffer)).isExactlyInstanceOf(ClosedChannelException.class);
    }

    @Test
    void writingToAPeerThatHasClosedFails() throws Exception {
        Pair<SocketChannel> pair = channels();
        pair.server().close();
        assertThat(pair.client().read(buffer)).isEqualTo(-1);

        TestWaits.until(
                () -> catchThrowable(() -> pair.client().write(buffer.clear())) instanceof IOException,
                () -> "a failure");
        assertThat(pair.client().isOpen()).isTrue();
    }

    @Test
    void aCloseWithALingerOfZeroIsAReset() throws Exception {
        Pair<SocketChannel> pair = channels();
        TestWaits.Call<Integer> reading =
                TestWaits.start(() -> pair.server().read(buffer)).blocked();
        pair.client().setOption(StandardSocketOptions.SO_LINGER, 0).close();

        assertThat(reading.failure()).isInstanceOf(SocketException.class).hasMessageStartingWith("Connection reset");
    }

    @Test
    void aCloseWithUnreadInputIsAReset() throws Exception {
        Pair<SocketChannel> pair = channels();
        PatternBytes.write(pair.server(), PatternBytes.of(1));
        TestWaits.until(() -> pair.client().socket().getInputStream().available() == 1, () -> "a byte");
        pair.client().close();

        assertThatThrownBy(() -> pair.server().read(buffer))
                .isInstanceOf(SocketException.class)
                .hasMessageStartingWith("Connection reset");
    }

    @Test
    void aPeersCloseEndsABlockedWrite() throws Exception {
        Pair<SocketChannel> pair = channels();
        TestWaits.Call<Void> writing =
                TestWaits.start(() -> writeWithoutEnd(pair.client())).blocked();
        pair.server().close();

        assertThat(writing.failure()).isInstanceOf(IOException.class).isNotInstanceOf(ClosedChannelException.class);
    }

    private static Void writeWithoutEnd(SocketChannel channel) throws IOException {
        ByteBuffer source = ByteBuffer.allocate(1 << 16);
        for (int i = 0; i < 10_000; i++) channel.write(source.clear());
        return null;
    }

    private static Thread.Builder threads(boolean isVirtual) {
        return isVirtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCloseEndsBlockedCalls(boolean isVirtual) throws Exception {
        SocketChannel channel = channels().client();
        TestWaits.Call<Integer> reading =
                TestWaits.start(threads(isVirtual), () -> channel.read(buffer)).blocked();
        TestWaits.Call<Void> writing = TestWaits.start(threads(isVirtual), () -> writeWithoutEnd(channel))
                .blocked();
        channel.close();

        assertThat(reading.failure()).isExactlyInstanceOf(AsynchronousCloseException.class);
        assertThat(writing.failure()).isInstanceOf(ClosedChannelException.class);
    }

    @Test
    void shuttingDownTheOutputEndsABlockedWrite() throws Exception {
        SocketChannel channel = channels().client();
        TestWaits.Call<Void> writing =
                TestWaits.start(() -> writeWithoutEnd(channel)).blocked();
        channel.shutdownOutput();

        assertThat(writing.failure()).isInstanceOf(AsynchronousCloseException.class);
    }

    @ParameterizedTest
    @CsvSource({"false,false", "false,true", "true,false", "true,true"})
    void anInterruptClosesTheChannel(boolean isVirtual, boolean writes) throws Exception {
        SocketChannel channel = channels().client();
        TestWaits.Call<Boolean> call = TestWaits.start(threads(isVirtual), () -> {
                    assertThatThrownBy(() -> {
                                if (writes) writeWithoutEnd(channel);
                                else channel.read(buffer);
                            })
                            .isInstanceOf(ClosedByInterruptException.class);
                    return Thread.currentThread().isInterrupted();
                })
                .blocked();
        call.thread().interrupt();

        assertThat(call.result()).isTrue();
        assertThat(channel.isOpen()).isFalse();
    }

    @Test
    void anEarlierInterruptClosesOnlyABlockingChannel() throws Exception {
        Pair<SocketChannel> pair = channels();
        pair.client().configureBlocking(false);
        TestWaits.Call<Integer> call = TestWaits.start(() -> {
            Thread.currentThread().interrupt();
            assertThat(pair.client().write(ByteBuffer.allocate(1))).isOne();
            return pair.server().read(buffer);
        });

        assertThat(call.failure()).isInstanceOf(ClosedByInterruptException.class);
        assertThat(pair.client().isOpen()).isTrue();
        assertThat(pair.server().isOpen()).isFalse();
    }

    @Test
    void concurrentBlockingWritesAreNotInterleaved() throws Exception {
        Pair<SocketChannel> pair = channels();
        int length = 6 << 20;
        for (byte value = 1; value <= 3; value++) {
            var bytes = new byte[length];
            Arrays.fill(bytes, value);
            TestWaits.start(() -> pair.client().write(ByteBuffer.wrap(bytes)));
        }
        for (int i = 0; i < 3; i++) {
            byte[] bytes = PatternBytes.read(pair.server(), length);
            assertThat(Arrays.mismatch(bytes, 0, length - 1, bytes, 1, length)).isEqualTo(-1);
        }
    }

    @Test
    void addressesAndOptionsAreThoseOfTheTcpConnection() throws Exception {
        Pair<SocketChannel> pair = channels();
        SocketChannel client = pair.client();
        assertThat(client.getLocalAddress())
                .isEqualTo(pair.server().getRemoteAddress())
                .isEqualTo(client.socket().getLocalSocketAddress());
        assertThat(client.getRemoteAddress()).isEqualTo(pair.server().getLocalAddress());
        assertThat(client.supportedOptions())
                .isEqualTo(closeLater(SocketChannel.open()).supportedOptions());

        assertThat(client.getOption(StandardSocketOptions.TCP_NODELAY)).isFalse();
        client.socket().setTcpNoDelay(true);
        assertThat(client.getOption(StandardSocketOptions.TCP_NODELAY)).isTrue();
        assertThat(client.setOption(StandardSocketOptions.TCP_NODELAY, false)
                        .socket()
                        .getTcpNoDelay())
                .isFalse();
        assertThat(client.setOption(StandardSocketOptions.SO_KEEPALIVE, true)
                        .socket()
                        .getKeepAlive())
                .isTrue();
        assertThatThrownBy(() -> client.setOption(StandardSocketOptions.SO_BROADCAST, true))
                .isInstanceOf(UnsupportedOperationException.class);

        client.close();
        assertThatThrownBy(client::getRemoteAddress).isInstanceOf(ClosedChannelException.class);
        assertThatThrownBy(() -> client.setOption(StandardSocketOptions.TCP_NODELAY, true))
                .isInstanceOf(ClosedChannelException.class);
        assertThat(client.socket().getPort()).isEqualTo(pair.server().socket().getLocalPort());
    }

    @Test
    void theSocketViewSharesTheChannel() throws Exception {
        Pair<SocketChannel> pair = channels();
        Socket view = pair.client().socket();
        assertThat(view).isSameAs(pair.client().socket());
        assertThat(view.getChannel()).isSameAs(pair.client());
        InputStream input = view.getInputStream();
        view.setSoTimeout(20);
        assertThatThrownBy(input::read).isInstanceOf(SocketTimeoutException.class);

        view.setSoTimeout(60_000);
        pair.server().socket().getOutputStream().write(200);
        assertThat(input.read()).isEqualTo(200);
        pair.client().configureBlocking(false);
        assertThatThrownBy(input::read).isInstanceOf(IllegalBlockingModeException.class);

        input.close();
        assertThat(pair.client().isOpen()).isFalse();
        assertThatThrownBy(view::getOutputStream).isInstanceOf(SocketException.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theStreamsOfChannelsReadAndWriteAtTheSameTime(boolean isVirtual) throws Exception {
        Pair<SocketChannel> pair = channels();
        InputStream input = Channels.newInputStream(pair.client());
        OutputStream output = Channels.newOutputStream(pair.client());
        TestWaits.start(
                () -> Channels.newInputStream(pair.server()).transferTo(Channels.newOutputStream(pair.server())));
        output.write(5);
        assertThat(input.read()).isEqualTo(5);

        TestWaits.Call<Integer> reading =
                TestWaits.start(threads(isVirtual), input::read).blocked();
        output.write(6);
        assertThat(reading.result()).isEqualTo(6);

        byte[] bytes = PatternBytes.of(MORE_THAN_BUFFERS);
        TestWaits.start(threads(isVirtual), () -> new ByteArrayInputStream(bytes).transferTo(output))
                .blocked();
        assertThat(Arrays.mismatch(input.readNBytes(bytes.length), bytes)).isEqualTo(-1);

        TestWaits.Call<Integer> interrupted =
                TestWaits.start(threads(isVirtual), input::read).blocked();
        interrupted.thread().interrupt();
        assertThat(interrupted.failure()).isInstanceOf(ClosedByInterruptException.class);
        assertThat(pair.client().isOpen()).isFalse();
    }

    @Test
    void anUnconnectedChannelRefusesWhatNeedsAConnection() throws Exception {
        SocketChannel channel = closeLater(clientHost.provider.openSocketChannel());
        assertThatThrownBy(() -> channel.read(buffer)).isInstanceOf(NotYetConnectedException.class);
        assertThatThrownBy(() -> channel.write(buffer)).isInstanceOf(NotYetConnectedException.class);
        assertThatThrownBy(channel::shutdownOutput).isInstanceOf(NotYetConnectedException.class);
        assertThatThrownBy(channel::finishConnect).isInstanceOf(NoConnectionPendingException.class);
        assertThat(channel.getRemoteAddress()).isNull();

        assertThatThrownBy(() -> channel.connect(closeLater(new ReservedPort()).address()))
                .isInstanceOf(ConnectException.class);
        assertThat(channel.isOpen()).isFalse();
    }

    @Test
    void aListenerTimesOutAndIsClosedByAnInterrupt() throws Exception {
        ServerSocketChannel listener = closeLater(serverHost.provider.openServerSocketChannel());
        assertThatThrownBy(listener::accept).isInstanceOf(NotYetBoundException.class);
        listener.socket().bind(SocketHost.ANY_PORT);
        listener.socket().setSoTimeout(20);
        assertThatThrownBy(listener.socket()::accept).isInstanceOf(SocketTimeoutException.class);

        SocketChannel client = closeLater(clientHost.provider.openSocketChannel());
        client.socket().connect(listener.socket().getLocalSocketAddress(), 60_000);
        Socket accepted = closeLater(listener.socket().accept());
        assertThat(accepted.getChannel().provider()).isSameAs(serverHost.provider);
        assertThat(accepted.getPort()).isEqualTo(client.socket().getLocalPort());

        TestWaits.Call<SocketChannel> accepting =
                TestWaits.start(listener::accept).blocked();
        accepting.thread().interrupt();
        assertThat(accepting.failure()).isInstanceOf(ClosedByInterruptException.class);
        assertThat(listener.isOpen()).isFalse();
    }

    @Test
    void aClientCanWriteAndCloseBeforeItIsAccepted() throws Exception {
        ServerSocketChannel listener = closeLater(serverHost.listen());
        try (SocketChannel client = clientHost.connect(listener)) {
            client.write(ByteBuffer.wrap(PatternBytes.of(100_000)));
        }
        assertThat(closeLater(listener.accept()).socket().getInputStream().readAllBytes())
                .isEqualTo(PatternBytes.of(100_000));
    }

    @Test
    void filesAreTransferredInBothDirections(@TempDir Path folder) throws Exception {
        Pair<SocketChannel> pair = channels();
        byte[] bytes = PatternBytes.of(5 << 20);
        FileChannel source = closeLater(FileChannel.open(Files.write(folder.resolve("source"), bytes)));
        Path copy = Files.createFile(folder.resolve("copy"));
        FileChannel target = closeLater(FileChannel.open(copy, StandardOpenOption.WRITE));
        TestWaits.Call<Long> receiving = TestWaits.start(() -> target.transferFrom(pair.server(), 0, bytes.length));

        for (long sent = 0; sent < bytes.length; ) sent += source.transferTo(sent, bytes.length - sent, pair.client());
        assertThat(receiving.result()).isEqualTo(bytes.length);
        assertThat(Files.mismatch(copy, folder.resolve("source"))).isEqualTo(-1);
    }
}
