package io.verbena.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** A context with event loops for servers and for clients. */
final class EventLoopFixture implements AutoCloseable {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    final Context context;
    final EventLoopGroup servers;
    final EventLoopGroup clients;

    EventLoopFixture(String device) {
        this(ContextOptions.builder(Map.of()).device(device), waitingForHello());
    }

    EventLoopFixture(ContextOptions.Builder options, StreamOptions.Builder streamOptions) {
        context = Context.open(options.build());
        IoHandlerFactory factory = VerbenaIoHandler.newFactory(context, streamOptions.build());
        servers = new MultiThreadIoEventLoopGroup(2, factory);
        clients = new MultiThreadIoEventLoopGroup(1, factory);
    }

    /** With the default delay, a server takes a client that is held up before its hello for a plain TCP client. */
    static StreamOptions.Builder waitingForHello() {
        return StreamOptions.builder().plainTcpDelay(Duration.ofMinutes(1));
    }

    ServerBootstrap server() {
        return new ServerBootstrap().group(servers).channel(VerbenaServerSocketChannel.class);
    }

    Bootstrap client() {
        return new Bootstrap().group(clients).channel(VerbenaSocketChannel.class);
    }

    InetSocketAddress serve(Consumer<ChannelPipeline> setUp) throws InterruptedException {
        return (InetSocketAddress) server().childHandler(initializer(setUp))
                .bind(ANY_PORT)
                .sync()
                .channel()
                .localAddress();
    }

    static ChannelHandler initializer(Consumer<ChannelPipeline> setUp) {
        return new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
                setUp.accept(channel.pipeline());
            }
        };
    }

    void stop() {
        for (EventLoopGroup group : List.of(clients, servers))
            group.shutdownGracefully(0, 10, SECONDS).syncUninterruptibly();
        context.close();
    }

    /** A buffer that has leaked keeps its lease. */
    @Override
    public void close() {
        stop();
        assertThat(context.counters().get("pool.leased_bytes")).isZero();
    }
}
