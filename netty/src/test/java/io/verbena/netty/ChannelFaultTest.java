package io.verbena.netty;

import static io.verbena.netty.ChannelTest.bytes;
import static io.verbena.netty.ChannelTest.connect;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.verbena.netty.ChannelTest.Collector;
import io.verbena.netty.ChannelTest.Echo;
import io.verbena.stream.Hello;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Closes that cannot deliver, servers that prove no secret, and errors in an event loop. */
@SuppressWarnings("FutureReturnValueIgnored")
@ExtendWith(TimeoutExtension.class)
class ChannelFaultTest {
    @ParameterizedTest
    @ValueSource(strings = {"udp", "tcp"})
    void aCloseThatCannotDeliverFailsItsFuture(String device) throws Exception {
        try (var loops = new EventLoopFixture(
                        ContextOptions.builder(Map.of()).device(device),
                        EventLoopFixture.waitingForHello().closeTimeout(Duration.ofMillis(300)));
                ChildProcess server = ChildProcess.java(ChannelTest.class, device)) {
            var address = new InetSocketAddress(
                    InetAddress.getLoopbackAddress(), Integer.parseInt(server.awaitOutput("port ")));
            Channel channel = connect(loops.client(), new Collector(-1), address);
            server.pause();
            channel.writeAndFlush(Unpooled.buffer().writeZero(100)).sync();

            assertThat(channel.close().await().cause()).isInstanceOf(IOException.class);
            assertThat(channel.closeFuture().isSuccess()).isTrue();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp", "tcp"})
    void shuttingAnEventLoopDownDeliversWhatItsChannelsHaveWritten(String device) throws Exception {
        try (var loops = new EventLoopFixture(device)) {
            var received = new Collector(-1);
            Channel channel = connect(loops.client(), new Echo(), loops.serve(pipeline -> pipeline.addLast(received)));
            channel.writeAndFlush(Unpooled.wrappedBuffer(bytes(4 << 20))).sync();

            loops.clients.shutdownGracefully(0, 10, SECONDS).sync();

            assertThat(received.all.get()).isEqualTo(bytes(4 << 20));
        }
    }

    @ParameterizedTest
    @EnumSource
    void aClientWithASecretNeverTalksToAPlainServer(Hello hello) throws Exception {
        var options =
                ContextOptions.builder(Map.of()).secret(Secret.of("the secret of this test, which is long enough"));
        try (var loops = new EventLoopFixture(options, EventLoopFixture.waitingForHello());
                var plain = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            ChannelFuture connecting = loops.client()
                    .option(VerbenaSocketChannel.HELLO, hello)
                    .handler(new Echo())
                    .connect(plain.getLocalSocketAddress());
            if (hello == Hello.VERBENA || hello == Hello.DISCOVER || hello == Hello.VERBENA_OR_NONE)
                plain.accept().close();

            assertThat(connecting.await().cause()).hasMessageContaining("secret");
            connecting.channel().closeFuture().sync();
        }
    }

    @Test
    void aServerWithASecretRefusesAPlainClientWithoutAStack() throws Exception {
        var options = ContextOptions.builder(Map.of()).secret(Secret.of("sesame"));
        try (var loops = new EventLoopFixture(options, EventLoopFixture.waitingForHello())) {
            var registration = new CompletableFuture<ChannelFuture>();
            // This stands for the bootstrap's own acceptor, which only logs the failure.
            ChannelHandler acceptor = new ChannelInboundHandlerAdapter() {
                @Override
                public void channelRead(ChannelHandlerContext context, Object child) {
                    registration.complete(loops.servers.register((Channel) child));
                }
            };
            Channel server = loops.server()
                    .handler(acceptor)
                    .childHandler(new Echo())
                    .bind(EventLoopFixture.ANY_PORT)
                    .sync()
                    .channel();
            try (var plain = new Socket()) {
                plain.connect(server.localAddress());
                plain.getOutputStream().write('P');

                Throwable refusal = registration.get().await().cause();
                assertThat(refusal).hasMessageContaining("does not speak").hasNoCause();
                assertThat(refusal.getStackTrace()).isEmpty();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anEventLoopOutlivesAnErrorAndClosesItsChannelsIfThatBrokeItsEndpoint(boolean breaksEndpoint) throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var served = new CompletableFuture<Collector>();
            var echo = new Collector(1);
            Channel channel = connect(loops.client(), echo, loops.serve(pipeline -> {
                var collector = new Collector(-1);
                pipeline.addLast(new Echo(), collector);
                served.complete(collector);
            }));
            served.get();
            var error = new OutOfMemoryError("for a moment");
            var probe = new ChannelIoHandle(channel);
            var thrown = new CompletableFuture<Void>();
            channel.eventLoop()
                    .execute(() -> probe.register(
                            channel.newPromise(),
                            () -> probe.handler().defer(() -> {
                                probe.cancel();
                                if (breaksEndpoint) probe.handler().endpoint().abort();
                                thrown.complete(null);
                                throw error;
                            })));
            thrown.get();

            if (breaksEndpoint) {
                assertThatThrownBy(echo.all::get).cause().isSameAs(error);
                assertThatThrownBy(served.get().all::get).hasCauseInstanceOf(SocketException.class);
                channel.closeFuture().sync();
            }

            var next = breaksEndpoint ? new Collector(1) : echo;
            Channel working = breaksEndpoint
                    ? connect(loops.client(), next, loops.serve(pipeline -> pipeline.addLast(new Echo())))
                    : channel;
            working.writeAndFlush(Unpooled.buffer().writeByte(3)).sync();
            assertThat(next.all.get()).containsExactly(3);
        }
    }
}
