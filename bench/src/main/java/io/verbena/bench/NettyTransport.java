package io.verbena.bench;

import io.netty.channel.Channel;
import io.netty.channel.DefaultSelectStrategyFactory;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SelectStrategy;
import io.netty.channel.SelectStrategyFactory;
import io.netty.channel.ServerChannel;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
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
import java.util.List;
import java.util.function.BooleanSupplier;

/**
 * One event loop of a Netty transport, with default options. Each Verbena event loop has its own context, as it would
 * in a separate process.
 */
record NettyTransport(EventLoopGroup group, Class<? extends Channel> client, Class<? extends ServerChannel> server) {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    static final String EPOLL = "epoll";
    static final String BUSY_EPOLL = "epoll-busy";
    static final String UNIX = "unix";

    /**
     * {@code name} is one of this class's constants, or the name of a Verbena device. A busy-waiting loop sleeps while
     * {@code isMeasuring} is false.
     */
    static NettyTransport of(String name, BooleanSupplier isMeasuring) {
        var daemons = new DefaultThreadFactory(name, true);
        // BUSY_WAIT polls the kernel without sleeping, and applies only while the loop has no tasks.
        SelectStrategyFactory waiting = name.equals(BUSY_EPOLL)
                ? () -> (now, hasTasks) -> hasTasks
                        ? now.get()
                        : isMeasuring.getAsBoolean() ? SelectStrategy.BUSY_WAIT : SelectStrategy.SELECT
                : DefaultSelectStrategyFactory.INSTANCE;
        if (List.of(EPOLL, BUSY_EPOLL, UNIX).contains(name)) {
            var group = new MultiThreadIoEventLoopGroup(1, daemons, EpollIoHandler.newFactory(0, waiting));
            return name.equals(UNIX)
                    ? new NettyTransport(group, EpollDomainSocketChannel.class, EpollServerDomainSocketChannel.class)
                    : new NettyTransport(group, EpollSocketChannel.class, EpollServerSocketChannel.class);
        }
        IoHandlerFactory factory = VerbenaIoHandler.newFactory(
                Context.open(ContextOptions.builder().device(name).build()));
        return new NettyTransport(
                new MultiThreadIoEventLoopGroup(1, daemons, factory),
                VerbenaSocketChannel.class,
                VerbenaServerSocketChannel.class);
    }
}
