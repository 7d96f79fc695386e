package io.verbena.bench;

import io.netty.channel.Channel;
import io.netty.channel.DefaultSelectStrategyFactory;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SelectStrategy;
import io.netty.channel.SelectStrategyFactory;
import io.netty.channel.ServerChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaServerSocketChannel;
import io.verbena.netty.VerbenaSocketChannel;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/**
 * One event loop of a Netty transport, with default options. Each Verbena event loop has its own context, as it would
 * in a separate process.
 */
record NettyTransport(EventLoopGroup group, Class<? extends Channel> client, Class<? extends ServerChannel> server) {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    static final String BUSY_EPOLL = "epoll-busy";

    /** {@code name} is {@code epoll}, {@link #BUSY_EPOLL}, or the name of a Verbena device. */
    static NettyTransport of(String name) {
        var daemons = new DefaultThreadFactory(name, true);
        // BUSY_WAIT polls the kernel without sleeping, and applies only while the loop has no tasks.
        SelectStrategyFactory waiting = name.equals(BUSY_EPOLL)
                ? () -> (now, hasTasks) -> hasTasks ? now.get() : SelectStrategy.BUSY_WAIT
                : DefaultSelectStrategyFactory.INSTANCE;
        if (name.startsWith("epoll"))
            return new NettyTransport(
                    new MultiThreadIoEventLoopGroup(1, daemons, EpollIoHandler.newFactory(0, waiting)),
                    EpollSocketChannel.class,
                    EpollServerSocketChannel.class);
        IoHandlerFactory factory = VerbenaIoHandler.newFactory(
                Context.open(ContextOptions.builder().device(name).build()));
        return new NettyTransport(
                new MultiThreadIoEventLoopGroup(1, daemons, factory),
                VerbenaSocketChannel.class,
                VerbenaServerSocketChannel.class);
    }
}
