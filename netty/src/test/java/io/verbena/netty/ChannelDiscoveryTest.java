package io.verbena.netty;

import static io.verbena.netty.ChannelTest.connect;
import static io.verbena.netty.EventLoopFixture.initializer;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.verbena.netty.ChannelTest.Collector;
import io.verbena.netty.ChannelTest.Echo;
import io.verbena.testing.ReservedPort;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A client with the default options, which has not been told what its server is. */
@SuppressWarnings("FutureReturnValueIgnored")
@ExtendWith(TimeoutExtension.class)
class ChannelDiscoveryTest {
    private static Channel serveEcho(EventLoopFixture loops, InetSocketAddress address) throws InterruptedException {
        return loops.server()
                .childHandler(initializer(pipeline -> pipeline.addLast(new Echo())))
                .bind(address)
                .sync()
                .channel();
    }

    private static void assertEchoesByShm(EventLoopFixture loops, InetSocketAddress server) throws Exception {
        var echo = new Collector(1);
        VerbenaSocketChannel channel = connect(loops.client(), echo, server);
        channel.writeAndFlush(Unpooled.buffer().writeByte(3));

        assertThat(echo.all.get()).containsExactly(3);
        assertThat(channel.path().orElseThrow().device()).isEqualTo("shm");
    }

    private static void assertTalksPlainTcp(EventLoopFixture loops, ServerSocketChannel plain, boolean speaksFirst)
            throws Exception {
        var received = new Collector(1);
        VerbenaSocketChannel channel = connect(loops.client(), received, plain.getLocalAddress());
        try (SocketChannel peer = plain.accept()) {
            if (speaksFirst) {
                peer.socket().getOutputStream().write(4);
                received.all.get();
            }
            channel.writeAndFlush(Unpooled.buffer().writeByte(3)).sync();
            channel.shutdownOutput();

            assertThat(peer.socket().getInputStream().readAllBytes()).containsExactly(3);
            if (!speaksFirst) peer.socket().getOutputStream().write(4);
            assertThat(received.all.get()).containsExactly(4);
        }
        assertThat(channel.path().orElseThrow()).hasToString("tcp (the server is plain TCP)");
        plain.configureBlocking(false);
        assertThat(plain.accept()).as("a second connection").isNull();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aPlainServerGetsOneConnectionAndOnlyTheProgramsBytes(boolean speaksFirst) throws Exception {
        try (var loops = new EventLoopFixture("auto");
                var plain = ServerSocketChannel.open().bind(EventLoopFixture.ANY_PORT)) {
            assertTalksPlainTcp(loops, plain, speaksFirst);
        }
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, 127.0.0.1", "0.0.0.0, 127.0.0.1", "::1, ::1", "::, ::1"})
    void aVerbenaServerGetsShm(String bound, String dialled) throws Exception {
        try (var loops = new EventLoopFixture("auto")) {
            var address = (InetSocketAddress)
                    serveEcho(loops, new InetSocketAddress(bound, 0)).localAddress();

            assertEchoesByShm(loops, new InetSocketAddress(dialled, address.getPort()));
        }
    }

    @Test
    void aPlainServerThatHasTakenThePortOfAClosedChannelGetsNoHello() throws Exception {
        try (var loops = new EventLoopFixture("auto");
                var port = new ReservedPort()) {
            Channel server = serveEcho(loops, port.address());
            assertEchoesByShm(loops, port.address());
            server.close().sync();

            try (var plain = ServerSocketChannel.open().bind(port.address())) {
                assertTalksPlainTcp(loops, plain, false);
            }
        }
    }
}
