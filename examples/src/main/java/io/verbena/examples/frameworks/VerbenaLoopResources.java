package io.verbena.examples.frameworks;

import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.ServerSocketChannel;
import io.netty.channel.socket.SocketChannel;
import io.verbena.netty.VerbenaServerSocketChannel;
import io.verbena.netty.VerbenaSocketChannel;
import reactor.netty.resources.LoopResources;

/** Gives Reactor Netty a group of Verbena's event loops, which the caller shuts down. Datagram channels stay NIO's. */
public record VerbenaLoopResources(EventLoopGroup group) implements LoopResources {
    @Override
    public EventLoopGroup onServer(boolean useNative) {
        return group;
    }

    @Override
    public <C extends Channel> C onChannel(Class<C> type, EventLoopGroup loops) {
        if (type == SocketChannel.class) return type.cast(new VerbenaSocketChannel());
        if (type == ServerSocketChannel.class) return type.cast(new VerbenaServerSocketChannel());
        return LoopResources.super.onChannel(type, loops);
    }
}
