package io.verbena.netty;

import static io.verbena.netty.ChannelTest.bytes;
import static io.verbena.netty.ChannelTest.connect;
import static io.verbena.netty.EventLoopFixture.ANY_PORT;
import static io.verbena.netty.EventLoopFixture.initializer;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.DatagramPacket;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerDomainSocketChannel;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.verbena.netty.ChannelTest.Collector;
import io.verbena.netty.ChannelTest.Echo;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** Netty's own channels on Verbena's event loops. The fixture's group of clients has a single event loop. */
@SuppressWarnings("FutureReturnValueIgnored")
@ExtendWith(TimeoutExtension.class)
class NioChannelTest {
    private static Channel serveEcho(EventLoopGroup group, Class<? extends ServerChannel> type, SocketAddress address)
            throws InterruptedException {
        return new ServerBootstrap()
                .group(group)
                .channel(type)
                .childHandler(initializer(pipeline -> pipeline.addLast(new Echo())))
                .bind(address)
                .sync()
                .channel();
    }

    private static Bootstrap nioClient(EventLoopGroup group, ChannelHandler handler) {
        return new Bootstrap().group(group).channel(NioSocketChannel.class).handler(handler);
    }

    private static Channel connectToEcho(EventLoopFixture loops, ChannelHandler handler) throws InterruptedException {
        Channel server = serveEcho(loops.servers, NioServerSocketChannel.class, ANY_PORT);
        return nioClient(loops.clients, handler)
                .connect(server.localAddress())
                .sync()
                .channel();
    }

    private static void assertEchoes(Channel channel, Collector echo, int size) throws Exception {
        channel.writeAndFlush(Unpooled.wrappedBuffer(bytes(size)));
        assertThat(echo.all.get()).isEqualTo(bytes(size));
    }

    @Test
    void nioAndVerbenaChannelsWorkSideBySideOnOneEventLoop() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            int size = 16 << 20;
            var byNio = new Collector(size);
            var byShm = new Collector(size);
            Channel nioServer = serveEcho(loops.clients, NioServerSocketChannel.class, ANY_PORT);
            Channel shmServer = serveEcho(loops.clients, VerbenaServerSocketChannel.class, ANY_PORT);
            // The small buffer makes the channel ask for writability, and withdraw that interest, many times.
            Channel nio = nioClient(loops.clients, byNio)
                    .option(ChannelOption.SO_SNDBUF, 64 << 10)
                    .connect(nioServer.localAddress())
                    .sync()
                    .channel();
            VerbenaSocketChannel shm = connect(loops.client(), byShm, shmServer.localAddress());

            for (Channel channel : List.of(nio, shm)) channel.writeAndFlush(Unpooled.wrappedBuffer(bytes(size)));

            assertThat(byNio.all.get()).isEqualTo(bytes(size));
            assertThat(byShm.all.get()).isEqualTo(bytes(size));
            assertThat(shm.path().orElseThrow().device()).isEqualTo("shm");
            assertThat(nio.eventLoop()).isSameAs(shm.eventLoop());
        }
    }

    /** Each side sleeps between two datagrams, so a single lost wake-up stalls the exchange. */
    @Test
    void datagramsGoBackAndForthOnTheThreadsOfTheirEventLoops() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var last = new CompletableFuture<byte[]>();
            Channel far = datagramChannel(loops.servers, last);
            Channel near = datagramChannel(loops.clients, last);

            near.writeAndFlush(
                    new DatagramPacket(Unpooled.buffer().writeShort(2000), (InetSocketAddress) far.localAddress()));

            assertThat(last.get()).containsExactly(0, 0);
        }
    }

    private static Channel datagramChannel(EventLoopGroup group, CompletableFuture<byte[]> last)
            throws InterruptedException {
        var countDown = new SimpleChannelInboundHandler<DatagramPacket>() {
            @Override
            protected void channelRead0(ChannelHandlerContext context, DatagramPacket packet) {
                int left = packet.content().getShort(0);
                if (!context.executor().inEventLoop()) last.completeExceptionally(new AssertionError("off the loop"));
                else if (left == 0) last.complete(ByteBufUtil.getBytes(packet.content()));
                else context.writeAndFlush(new DatagramPacket(Unpooled.buffer().writeShort(left - 1), packet.sender()));
            }
        };
        return new Bootstrap()
                .group(group)
                .channel(NioDatagramChannel.class)
                .handler(countDown)
                .bind(ANY_PORT)
                .sync()
                .channel();
    }

    @Test
    void domainSocketsWork(@TempDir Path folder) throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var address = UnixDomainSocketAddress.of(folder.resolve("socket"));
            serveEcho(loops.servers, NioServerDomainSocketChannel.class, address);
            var echo = new Collector(1 << 20);
            Bootstrap client = new Bootstrap().group(loops.clients).channel(NioDomainSocketChannel.class);

            assertEchoes(client.handler(echo).connect(address).sync().channel(), echo, 1 << 20);
        }
    }

    @Test
    void aRefusedConnectFails() throws Exception {
        try (var loops = new EventLoopFixture("shm");
                var closed = new ReservedPort()) {
            assertThat(nioClient(loops.clients, new Echo())
                            .connect(closed.address())
                            .await()
                            .cause())
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("refused");
        }
    }

    @Test
    void aChannelWithoutAutoReadReadsOnlyOnRequest() throws Exception {
        try (var loops = new EventLoopFixture("shm");
                var plain = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            var received = new Collector(1);
            Channel channel = nioClient(loops.clients, received)
                    .option(ChannelOption.AUTO_READ, false)
                    .connect(plain.getLocalSocketAddress())
                    .sync()
                    .channel();
            try (Socket peer = plain.accept()) {
                peer.getOutputStream().write(3);
                // The selector has looked at its channels after the byte came, or this one would have no echo.
                var echo = new Collector(1);
                assertEchoes(connectToEcho(loops, echo), echo, 1);
                assertThat(received.all).isNotDone();

                channel.read();

                assertThat(received.all.get()).containsExactly(3);
            }
        }
    }

    @Test
    void aChannelMayLeaveItsEventLoopAndComeBackOrMove() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var echo = new Collector(100);
            Channel channel = connectToEcho(loops, echo);
            for (int round = 0; round < 200; round++) {
                // The listener runs on the event loop, before the selector's thread can have removed the old key.
                var back = channel.newPromise();
                channel.deregister().addListener(_ -> loops.clients.register(back));
                back.sync();
            }
            channel.deregister().sync();
            loops.servers.register(channel).sync();
            loops.clients.shutdownGracefully(0, 10, SECONDS).sync();

            assertEchoes(channel, echo, 100);
        }
    }

    @Test
    void aClosedServerFreesItsPortForTheNextOne() throws Exception {
        try (var loops = new EventLoopFixture("shm");
                var port = new ReservedPort()) {
            for (int round = 0; round < 200; round++) {
                Channel server = serveEcho(loops.clients, NioServerSocketChannel.class, port.address());
                assertThat(server.localAddress()).isEqualTo(port.address());
                server.close().sync();
            }
        }
    }

    @Test
    void aChannelOutlivesTheBreakingOfItsEventLoopsEndpoint() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var echo = new Collector(100);
            Channel nio = connectToEcho(loops, echo);
            var broken = new Collector(-1);
            Channel shm = connect(loops.client(), broken, loops.serve(pipeline -> pipeline.addLast(new Collector(-1))));
            var error = new OutOfMemoryError("for a moment");
            var probe = new ChannelIoHandle(shm);

            shm.eventLoop()
                    .execute(() -> probe.register(
                            shm.newPromise(),
                            () -> probe.handler().defer(() -> {
                                probe.cancel();
                                probe.handler().endpoint().abort();
                                throw error;
                            })));

            assertThatThrownBy(broken.all::get).cause().isSameAs(error);
            assertEchoes(nio, echo, 100);
        }
    }

    @Test
    void aShutdownClosesTheChannelsAndTheirPeersSeeIt() throws Exception {
        try (var loops = new EventLoopFixture("shm");
                var plain = new ServerSocket(0, 5, InetAddress.getLoopbackAddress())) {
            var unregistered = new CompletableFuture<Void>();
            var handler = new ChannelInboundHandlerAdapter() {
                @Override
                public void channelUnregistered(ChannelHandlerContext context) {
                    unregistered.complete(null);
                }
            };
            Channel channel = nioClient(loops.clients, handler)
                    .connect(plain.getLocalSocketAddress())
                    .sync()
                    .channel();
            try (Socket peer = plain.accept()) {
                loops.clients.shutdownGracefully(0, 10, SECONDS).sync();

                assertThat(channel.isOpen()).isFalse();
                assertThat(unregistered).isDone();
                assertThat(peer.getInputStream().read()).isEqualTo(-1);
            }
        }
    }

    @Test
    void onlyALoopWithNioChannelsHasASelectorAndNothingOfItIsLeft() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(NioChannelTest.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("nothing is left");
        }
    }

    /** Counts in a process of its own, where no other test has threads or descriptors. */
    public static void main(String[] arguments) throws Exception {
        useAndStopEventLoops(); // The JDK keeps a few descriptors from its first use of sockets.
        List<String> before = descriptors();
        useAndStopEventLoops();
        assertThat(selectorThreads()).isZero();
        assertThat(descriptors()).isEqualTo(before);
        System.out.println("nothing is left");
    }

    private static void useAndStopEventLoops() throws Exception {
        try (var loops = new EventLoopFixture("shm")) {
            var byShm = new Collector(1);
            assertEchoes(
                    connect(loops.client(), byShm, loops.serve(pipeline -> pipeline.addLast(new Echo()))), byShm, 1);
            assertThat(selectorThreads()).isZero();

            Channel server = serveEcho(loops.clients, NioServerSocketChannel.class, ANY_PORT);
            var echo = new Collector(1);
            assertEchoes(
                    nioClient(loops.clients, echo)
                            .connect(server.localAddress())
                            .sync()
                            .channel(),
                    echo,
                    1);
            assertThat(selectorThreads()).isOne();

            // Nothing else happens on the loop, so only the close itself can have the descriptor released.
            Channel datagrams = datagramChannel(loops.clients, new CompletableFuture<>());
            SocketAddress address = datagrams.localAddress();
            assertThat(isFree(address)).isFalse();
            datagrams.close().sync();
            for (long start = System.nanoTime(); !isFree(address); Thread.sleep(1)) {
                if (System.nanoTime() - start > SECONDS.toNanos(30))
                    throw new AssertionError("The port is still held.");
            }
        }
    }

    private static boolean isFree(SocketAddress address) throws IOException {
        try (var _ = new DatagramSocket(address)) {
            return true;
        } catch (BindException _) {
            return false;
        }
    }

    private static long selectorThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().equals("verbena-netty-selector"))
                .count();
    }

    private static List<String> descriptors() throws IOException {
        try (Stream<Path> all = Files.list(Path.of("/proc/self/fd"))) {
            return all.map(NioChannelTest::targetOf)
                    .filter(target -> target.matches("(socket|anon_inode):.*"))
                    .sorted()
                    .toList();
        }
    }

    private static String targetOf(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException _) {
            return "closed meanwhile";
        }
    }
}
