package io.verbena.netty;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.ConnectTimeoutException;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.verbena.stream.Hello;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.ContextOptions;
import java.io.ByteArrayOutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What Netty's own tests do not show. */
@SuppressWarnings("FutureReturnValueIgnored")
@ExtendWith(TimeoutExtension.class)
class ChannelTest {
    static final class Echo extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            context.writeAndFlush(message);
        }
    }

    static final class Collector extends SimpleChannelInboundHandler<ByteBuf> {
        final CompletableFuture<byte[]> all = new CompletableFuture<>();
        private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        private final int expected;

        Collector(int expected) {
            this.expected = expected;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf buffer) {
            bytes.writeBytes(ByteBufUtil.getBytes(buffer));
            if (bytes.size() == expected) all.complete(bytes.toByteArray());
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
            all.completeExceptionally(failure);
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            all.complete(bytes.toByteArray());
        }
    }

    static byte[] bytes(int size) {
        byte[] bytes = new byte[size];
        new SplittableRandom(size).nextBytes(bytes);
        return bytes;
    }

    static VerbenaSocketChannel connect(Bootstrap bootstrap, ChannelHandler handler, SocketAddress server)
            throws InterruptedException {
        return (VerbenaSocketChannel)
                bootstrap.handler(handler).connect(server).sync().channel();
    }

    private static long count(VerbenaSocketChannel channel, String counter) {
        return channel.counters().orElseThrow().get(counter);
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void theDefaultAllocatorsBuffersAreCopiedOnlyByTheRingOfShm(String device) throws Exception {
        try (var loops = new EventLoopFixture(device)) {
            byte[] bytes = bytes(400 * 8192);
            var echo = new Collector(bytes.length);
            VerbenaSocketChannel channel =
                    connect(loops.client(), echo, loops.serve(pipeline -> pipeline.addLast(new Echo())));
            ByteBuf grown = channel.alloc()
                    .buffer(16)
                    .writeInt(0)
                    .writeBytes(bytes, 0, 8192)
                    .skipBytes(4);
            ByteBuf rest = channel.alloc().buffer().writeBytes(bytes).slice(8192, bytes.length - 8192);
            channel.writeAndFlush(channel.alloc().compositeBuffer().addComponents(true, grown, rest))
                    .sync();

            assertThat(echo.all.get()).isEqualTo(bytes);
            assertThat(channel.path().orElseThrow().device()).isEqualTo(device);
            assertThat(count(channel, "bytes.written_without_copy")).isEqualTo(device.equals("shm") ? 0 : bytes.length);
            assertThat(count(channel, "bytes.read_without_copy")).isEqualTo(bytes.length);
        }
    }

    @Test
    void aBufferThatTheWriterKeepsIsCopiedSoThatItMayChangeAtOnce() throws Exception {
        try (var loops = new EventLoopFixture("udp")) {
            var received = new Collector(100_000);
            VerbenaSocketChannel channel =
                    connect(loops.client(), new Echo(), loops.serve(pipeline -> pipeline.addLast(received)));
            ByteBuf kept = channel.alloc().buffer().writeBytes(bytes(100_000));
            channel.writeAndFlush(kept.retainedSlice())
                    .addListener(_ -> kept.setZero(0, 100_000).release());

            assertThat(received.all.get()).isEqualTo(bytes(100_000));
            assertThat(count(channel, "bytes.written_without_copy")).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @SuppressWarnings("deprecation") // It is the wrapper that hides the unreleasable buffer.
    void anUnreleasableBufferIsCopiedToo(boolean isWrapped) throws Exception {
        try (var loops = new EventLoopFixture("udp")) {
            var received = new Collector(100_000);
            VerbenaSocketChannel channel =
                    connect(loops.client(), new Echo(), loops.serve(pipeline -> pipeline.addLast(received)));
            ByteBuf kept = channel.alloc().buffer().writeBytes(bytes(100_000));

            ByteBuf unreleasable = Unpooled.unreleasableBuffer(kept).slice();
            channel.writeAndFlush(isWrapped ? Unpooled.unmodifiableBuffer(unreleasable) : unreleasable)
                    .addListener(_ -> kept.setZero(0, 100_000).release());

            assertThat(received.all.get()).isEqualTo(bytes(100_000));
            assertThat(count(channel, "bytes.written_without_copy")).isZero();
        }
    }

    @Test
    void aFullPoolGivesOrdinaryBuffers() {
        try (var loops = new EventLoopFixture(
                ContextOptions.builder(Map.of()).poolBytes(4 << 20), EventLoopFixture.waitingForHello())) {
            ByteBuf buffer = new LeaseAllocator(loops.context).buffer(1000).writeBytes(bytes(1000));
            assertThat(loops.context.counters().get("pool.leased_bytes")).isEqualTo(1024);
            buffer.writeBytes(bytes(3 << 20));

            assertThat(loops.context.counters().get("pool.leased_bytes")).isZero();
            assertThat(ByteBufUtil.getBytes(buffer, 0, 1000)).isEqualTo(bytes(1000));
            buffer.release();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "tcp"})
    void aReaderWithoutAutoReadMakesTheWriterUnwritableUntilItReads(String device) throws Exception {
        try (var loops = new EventLoopFixture(device)) {
            byte[] bytes = bytes(24 << 20);
            var received = new Collector(-1);
            var reader = new CompletableFuture<Channel>();
            InetSocketAddress server = loops.serve(pipeline -> {
                pipeline.addLast(received).channel().config().setAutoRead(false);
                reader.complete(pipeline.channel());
            });
            BlockingQueue<Boolean> writability = new LinkedBlockingQueue<>();
            Channel writer = connect(
                    loops.client(),
                    new ChannelInboundHandlerAdapter() {
                        @Override
                        public void channelWritabilityChanged(ChannelHandlerContext context) {
                            writability.add(context.channel().isWritable());
                        }
                    },
                    server);
            // From another thread, the task that carries the write would change writability too.
            ChannelFuture written = writer.eventLoop()
                    .submit(() -> writer.writeAndFlush(Unpooled.wrappedBuffer(bytes)))
                    .get();
            assertThat(writability.take()).isFalse();
            assertThat(written.await(300)).isFalse();

            reader.get().config().setAutoRead(true);
            written.sync();
            assertThat(writability.take()).isTrue();
            writer.close();
            assertThat(received.all.get()).isEqualTo(bytes);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aKilledPeerIsAnExceptionAndNoEnd(boolean busyPolling) throws Exception {
        try (var loops = new EventLoopFixture(
                        ContextOptions.builder(Map.of()).device("shm"),
                        EventLoopFixture.waitingForHello().busyPolling(busyPolling));
                ChildProcess server = ChildProcess.java(ChannelTest.class)) {
            var echo = new Collector(-1);
            VerbenaSocketChannel channel = connect(
                    loops.client(),
                    echo,
                    new InetSocketAddress(
                            InetAddress.getLoopbackAddress(), Integer.parseInt(server.awaitOutput("port "))));
            channel.writeAndFlush(Unpooled.wrappedBuffer(bytes(5000))).sync();
            while (count(channel, "bytes.read") < 5000) Thread.sleep(5);
            server.kill();
            assertThatThrownBy(echo.all::get).hasCauseInstanceOf(SocketException.class);
            channel.closeFuture().sync();
        }
    }

    /** An echo server in a process of its own. */
    public static void main(String[] arguments) throws InterruptedException {
        System.out.println("port "
                + new EventLoopFixture(arguments.length == 0 ? "shm" : arguments[0])
                        .serve(pipeline -> pipeline.addLast(new Echo()))
                        .getPort());
    }

    @Test
    void aConnectTimesOutOrIsCancelled() throws Exception {
        try (var loops = new EventLoopFixture("auto");
                var silent = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            // The server never answers the hello, so the connects stay pending.
            Bootstrap client = loops.client()
                    .option(VerbenaSocketChannel.HELLO, Hello.VERBENA)
                    .handler(EventLoopFixture.initializer(_ -> {}));
            ChannelFuture cancelled = client.connect(silent.getLocalSocketAddress());
            ChannelFuture late = client.clone()
                    .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 300)
                    .connect(silent.getLocalSocketAddress());

            assertThat(late.await().cause())
                    .isInstanceOf(ConnectTimeoutException.class)
                    .hasMessageContaining("300 ms");
            assertThat(cancelled.cancel(false)).isTrue();
            late.channel().closeFuture().sync();
            cancelled.channel().closeFuture().sync();
        }
    }

    @Test
    void connectingAgainAsPlainTcpKeepsTheSocketOptions() throws Exception {
        try (var loops = new EventLoopFixture("auto");
                var plain = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            ChannelFuture connecting = loops.client()
                    .option(VerbenaSocketChannel.HELLO, Hello.VERBENA_OR_NONE)
                    .option(ChannelOption.SO_KEEPALIVE, true)
                    .option(ChannelOption.SO_LINGER, 7)
                    .handler(new Echo())
                    .connect(plain.getLocalSocketAddress());
            plain.accept().close();
            try (Socket second = plain.accept()) {
                Channel channel = connecting.sync().channel();
                second.getOutputStream().write(42);

                assertThat(second.getInputStream().read()).isEqualTo(42);
                assertThat(channel.localAddress()).isEqualTo(second.getRemoteSocketAddress());
                assertThat(channel.config().getOptions())
                        .containsEntry(ChannelOption.SO_KEEPALIVE, true)
                        .containsEntry(ChannelOption.SO_LINGER, 7)
                        .containsEntry(ChannelOption.TCP_NODELAY, true);
            }
        }
    }

    @Test
    void optionsWorkWhileBytesOfAPeerThatHasClosedAreUnread() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var received = new Collector(-1);
            var child = new CompletableFuture<Channel>();
            InetSocketAddress server = loops.serve(pipeline -> {
                pipeline.addLast(received).channel().config().setAutoRead(false);
                child.complete(pipeline.channel());
            });
            connect(loops.client(), new Echo(), server)
                    .writeAndFlush(Unpooled.buffer().writeByte(3))
                    .addListener(ChannelFutureListener.CLOSE);
            Channel reader = child.get();
            assertThat(reader.closeFuture().await(500)).isFalse();

            reader.config().setOption(ChannelOption.SO_LINGER, 0);

            assertThat(reader.config().getOptions()).containsEntry(ChannelOption.SO_LINGER, 0);
            reader.config().setAutoRead(true);
            assertThat(received.all.get()).containsExactly(3);
        }
    }

    @Test
    void aServerWithoutAutoReadAcceptsAndItsChildReadsOnlyOnRequest() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var received = new Collector(1);
            var child = new CompletableFuture<Channel>();
            Channel server = loops.server()
                    .option(ChannelOption.AUTO_READ, false)
                    .childOption(ChannelOption.AUTO_READ, false)
                    .childHandler(EventLoopFixture.initializer(pipeline ->
                            child.complete(pipeline.addLast(received).channel())))
                    .bind(EventLoopFixture.ANY_PORT)
                    .sync()
                    .channel();
            ChannelFuture connecting = loops.client().handler(new Echo()).connect(server.localAddress());
            assertThat(connecting.await(200)).isFalse();

            server.read();
            connecting
                    .sync()
                    .channel()
                    .writeAndFlush(Unpooled.buffer().writeByte(3))
                    .sync();
            assertThatThrownBy(() -> received.all.get(200, MILLISECONDS)).isInstanceOf(TimeoutException.class);
            child.get().read();
            assertThat(received.all.get()).containsExactly(3);
        }
    }

    @Test
    void aChannelMayLeaveItsEventLoopAndComeBackButNotMove() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var echo = new Collector(1);
            InetSocketAddress server = loops.serve(pipeline -> pipeline.addLast(new Echo()));
            Channel channel = connect(loops.client(), echo, server);
            channel.deregister().sync();
            channel.writeAndFlush(Unpooled.buffer().writeByte(3)).sync();
            loops.clients.register(channel).sync();
            assertThat(echo.all.get()).containsExactly(3);

            channel.deregister().sync();
            assertThat(loops.servers.register(channel).await().cause()).hasMessageContaining("cannot move");
            channel.closeFuture().sync();
        }
    }

    @Test
    void aFactoryWithoutAContextHasItsOwnAndClosesItWithItsLoops() throws Exception {
        Supplier<Long> threads = () -> Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("verbena"))
                .count();
        long before = threads.get();
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory());
        var received = new Collector(-1);
        Channel server = new ServerBootstrap()
                .group(group)
                .channel(VerbenaServerSocketChannel.class)
                .childHandler(received)
                .bind(EventLoopFixture.ANY_PORT)
                .sync()
                .channel();
        VerbenaSocketChannel channel = connect(
                new Bootstrap().group(group).channel(VerbenaSocketChannel.class), new Echo(), server.localAddress());
        channel.writeAndFlush(channel.alloc().buffer().writeBytes(bytes(5000)))
                .addListener(ChannelFutureListener.CLOSE);

        assertThat(received.all.get()).isEqualTo(bytes(5000));
        assertThat(channel.path().orElseThrow().device()).isEqualTo("shm");
        group.shutdownGracefully(0, 10, SECONDS).sync();
        assertThat(threads.get()).isLessThanOrEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(ints = {5000, 2 << 20})
    void aNewOrGrownBufferShowsNothingOfAnEarlierOne(int size) {
        try (var loops = new EventLoopFixture(
                ContextOptions.builder(Map.of()).poolBytes(4 << 20), EventLoopFixture.waitingForHello())) {
            var allocator = new LeaseAllocator(loops.context);
            for (int round = 0; round < 6; round++) {
                ByteBuf buffer = round % 2 == 0
                        ? allocator.buffer(size)
                        : allocator.buffer(16).capacity(size);
                assertThat(ByteBufUtil.getBytes(buffer, 0, size)).isEqualTo(new byte[size]);
                buffer.writeBytes(bytes(size)).release();
            }
        }
    }
}
