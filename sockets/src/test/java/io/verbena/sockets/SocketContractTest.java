package io.verbena.sockets;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("race")
class SocketContractTest extends SocketContract {
    @Test
    void aReadThatTimesOutLeavesTheSocketUsable() throws Exception {
        Pair<Socket> pair = sockets();
        InputStream input = pair.client().getInputStream();
        pair.client().setSoTimeout(30);
        long start = System.nanoTime();
        assertThatThrownBy(input::read).isInstanceOf(SocketTimeoutException.class);
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(29));

        pair.client().setSoTimeout(0);
        TestWaits.Call<Integer> reading = TestWaits.start(input::read).blocked();
        pair.server().getOutputStream().write(255);
        assertThat(reading.result()).isEqualTo(255);
    }

    @Test
    void availableCountsTheUnreadBytesAndAReadTouchesNoOthers() throws Exception {
        Pair<Socket> pair = sockets();
        InputStream input = pair.server().getInputStream();
        assertThat(input.available()).isZero();
        assertThat(input.read(new byte[0])).isZero();
        pair.client().getOutputStream().write(new byte[] {9, 1, 2, 9}, 1, 2);
        TestWaits.until(() -> input.available() == 2, () -> "2 bytes");

        var target = new byte[] {7, 7, 7, 7, 7};
        assertThat(input.read(target, 1, 4)).isEqualTo(2);
        assertThat(target).containsExactly(7, 1, 2, 7, 7);
        assertThatThrownBy(() -> input.read(target, 2, 4)).isInstanceOf(IndexOutOfBoundsException.class);
    }

    @Test
    void anInterruptLeavesAPlatformThreadWaiting() throws Exception {
        Pair<Socket> pair = sockets();
        byte[] bytes = PatternBytes.of(MORE_THAN_BUFFERS);
        TestWaits.Call<Boolean> reading = TestWaits.start(
                        () -> pair.client().getInputStream().read() == 1 && Thread.interrupted())
                .blocked();
        TestWaits.Call<Boolean> writing = TestWaits.start(() -> {
                    pair.client().getOutputStream().write(bytes);
                    return Thread.interrupted();
                })
                .blocked();
        reading.thread().interrupt();
        writing.thread().interrupt();
        reading.blocked();
        writing.blocked();

        pair.server().getOutputStream().write(1);
        assertThat(Arrays.mismatch(pair.server().getInputStream().readNBytes(bytes.length), bytes))
                .isEqualTo(-1);
        assertThat(reading.result()).isTrue();
        assertThat(writing.result()).isTrue();
    }

    private static int writeWithoutEnd(Socket socket) throws IOException {
        OutputStream output = socket.getOutputStream();
        for (int i = 0; i < 10_000; i++) output.write(new byte[1 << 16]);
        return 0;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptOfAVirtualThreadClosesTheSocket(boolean writes) throws Exception {
        Socket socket = sockets().client();
        TestWaits.Call<Integer> call = TestWaits.start(
                        Thread.ofVirtual(),
                        () -> writes
                                ? writeWithoutEnd(socket)
                                : socket.getInputStream().read())
                .blocked();
        call.thread().interrupt();

        assertThat(call.failure()).isInstanceOf(SocketException.class).hasMessage("Closed by interrupt");
        assertThat(socket.isClosed()).isTrue();
    }

    @Test
    void moreVirtualThreadsThanCarriersCanWaitAtOnce() throws Exception {
        List<Pair<Socket>> pairs = new ArrayList<>();
        List<TestWaits.Call<Integer>> readers = new ArrayList<>();
        for (int i = 0; i < 2 * Runtime.getRuntime().availableProcessors() + 1; i++) {
            Pair<Socket> pair = sockets();
            pairs.add(pair);
            readers.add(TestWaits.start(Thread.ofVirtual(), pair.server().getInputStream()::read)
                    .blocked());
        }
        for (int i = pairs.size() - 1; i >= 0; i--) {
            pairs.get(i).client().getOutputStream().write(7);
            assertThat(readers.get(i).result()).isEqualTo(7);
        }
    }

    @Test
    void aCloseEndsBlockedCallsAndLaterOnes() throws Exception {
        Socket socket = sockets().client();
        InputStream input = socket.getInputStream();
        OutputStream output = socket.getOutputStream();
        TestWaits.Call<Integer> reading = TestWaits.start(input::read).blocked();
        TestWaits.Call<Integer> writing =
                TestWaits.start(() -> writeWithoutEnd(socket)).blocked();
        socket.close();

        assertThat(reading.failure()).isInstanceOf(SocketException.class).hasMessage("Socket closed");
        assertThat(writing.failure()).isInstanceOf(SocketException.class);
        assertThatThrownBy(input::read).isInstanceOf(SocketException.class).hasMessage("Socket closed");
        assertThatThrownBy(() -> output.write(1))
                .isInstanceOf(SocketException.class)
                .hasMessage("Socket closed");
        assertThatThrownBy(input::available).isInstanceOf(SocketException.class);
    }

    @Test
    void eachDirectionCanBeShutDownByItself() throws Exception {
        Pair<Socket> pair = sockets();
        OutputStream output = pair.client().getOutputStream();
        output.write(PatternBytes.of(10));
        pair.client().shutdownOutput();
        assertThatThrownBy(() -> output.write(1))
                .isInstanceOf(SocketException.class)
                .hasMessageStartingWith("Broken pipe");
        assertThat(pair.server().getInputStream().readAllBytes()).isEqualTo(PatternBytes.of(10));

        InputStream input = pair.client().getInputStream();
        pair.server().getOutputStream().write(3);
        assertThat(input.read()).isEqualTo(3);
        TestWaits.Call<Integer> reading = TestWaits.start(input::read).blocked();
        pair.client().shutdownInput();
        assertThat(reading.result()).isEqualTo(-1);
        assertThat(input.available()).isZero();
    }

    @Test
    void urgentDataIsNotReadAndFindsAClosedPeer() throws Exception {
        Pair<Socket> pair = sockets();
        pair.client().sendUrgentData(1);
        pair.client().getOutputStream().write(2);
        assertThat(pair.server().getInputStream().read()).isEqualTo(2);

        pair.server().close();
        TestWaits.until(
                () -> catchThrowable(() -> pair.client().sendUrgentData(1)) instanceof IOException, () -> "a failure");
    }

    @Test
    void addressesAndOptionsAreThoseOfTheTcpConnection() throws Exception {
        Pair<Socket> pair = sockets();
        Socket client = pair.client();
        assertThat(client.getLocalSocketAddress()).isEqualTo(pair.server().getRemoteSocketAddress());
        assertThat(client.getRemoteSocketAddress()).isEqualTo(pair.server().getLocalSocketAddress());
        assertThat(client.getChannel()).isNull();
        assertThat(client.supportedOptions()).isEqualTo(closeLater(new Socket()).supportedOptions());
        assertThat(List.of(client.getTcpNoDelay(), client.getKeepAlive(), client.getOOBInline()))
                .containsOnly(false);
        assertThat(client.getSoLinger()).isEqualTo(-1);

        client.setTcpNoDelay(true);
        client.setKeepAlive(true);
        client.setReuseAddress(true);
        client.setSoLinger(true, 7);
        client.setSoTimeout(8);
        client.setTrafficClass(16);
        client.setSendBufferSize(1 << 16);
        client.setReceiveBufferSize(1 << 15);
        assertThat(List.of(
                        client.getOption(StandardSocketOptions.TCP_NODELAY),
                        client.getKeepAlive(),
                        client.getReuseAddress()))
                .containsOnly(true);
        assertThat(List.of(client.getSoLinger(), client.getSoTimeout(), client.getTrafficClass()))
                .containsExactly(7, 8, 16);
        assertThat(List.of(client.getSendBufferSize(), client.getReceiveBufferSize()))
                .containsExactly(1 << 16, 1 << 15);
    }

    @Test
    void connectingFailsAsOnTheJdk() throws Exception {
        Socket refused = closeLater(clientHost.sockets.createSocket());
        assertThatThrownBy(() -> refused.connect(closeLater(new ReservedPort()).address(), 60_000))
                .isInstanceOf(ConnectException.class);
        assertThat(refused.isClosed()).isTrue();

        Socket unknown = closeLater(clientHost.sockets.createSocket());
        assertThatThrownBy(() -> unknown.connect(InetSocketAddress.createUnresolved("nowhere.invalid", 1)))
                .isInstanceOf(UnknownHostException.class);
    }

    @Test
    void aListenerTimesOutRefusesATakenPortAndEndsWhenClosed() throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        ServerSocket listener = closeLater(serverHost.serverSockets.createServerSocket(0, 0, loopback));
        assertThatThrownBy(() -> serverHost.serverSockets.createServerSocket(listener.getLocalPort(), 0, loopback))
                .isInstanceOf(BindException.class);
        listener.setSoTimeout(20);
        assertThatThrownBy(listener::accept).isInstanceOf(SocketTimeoutException.class);

        listener.setSoTimeout(0);
        TestWaits.Call<Socket> accepting = TestWaits.start(listener::accept).blocked();
        listener.close();
        assertThat(accepting.failure()).isInstanceOf(SocketException.class).hasMessage("Socket closed");

        ServerSocket second = closeLater(serverHost.serverSockets.createServerSocket(0, 0, loopback));
        TestWaits.Call<Socket> virtual =
                TestWaits.start(Thread.ofVirtual(), second::accept).blocked();
        virtual.thread().interrupt();
        assertThat(virtual.failure()).isInstanceOf(SocketException.class).hasMessage("Closed by interrupt");
        assertThat(second.isClosed()).isTrue();
    }
}
