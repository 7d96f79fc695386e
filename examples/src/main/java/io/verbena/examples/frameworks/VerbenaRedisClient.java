package io.verbena.examples.frameworks;

import static io.netty.channel.ChannelOption.CONNECT_TIMEOUT_MILLIS;
import static io.netty.channel.ChannelOption.SO_KEEPALIVE;
import static io.netty.channel.ChannelOption.TCP_NODELAY;

import io.lettuce.core.ConnectionBuilder;
import io.lettuce.core.ConnectionEvents;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.resource.ClientResources;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioDatagramChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.resolver.dns.DnsAddressResolverGroup;
import io.netty.resolver.dns.DnsNameResolverBuilder;
import io.netty.util.AttributeKey;
import io.verbena.netty.VerbenaSocketChannel;
import java.net.SocketAddress;
import java.util.List;
import reactor.core.publisher.Mono;

/** A Lettuce client on a group of Verbena's event loops, which the caller shuts down. */
public final class VerbenaRedisClient extends RedisClient {
    private final EventLoopGroup group;

    /** Lettuce's own resolver takes epoll's channels if it finds them, and a Verbena event loop does not run those. */
    private final DnsAddressResolverGroup resolver = new DnsAddressResolverGroup(new DnsNameResolverBuilder()
            .datagramChannelType(NioDatagramChannel.class)
            .socketChannelType(NioSocketChannel.class));

    public VerbenaRedisClient(EventLoopGroup group, ClientResources resources, RedisURI uri) {
        super(resources, uri);
        this.group = group;
    }

    /** Lettuce has no setting for the channel's class, and a bootstrap's class cannot change, so this makes a new one. */
    @Override
    @SuppressWarnings({"unchecked", "deprecation"}) // Each value fits its key, and Lettuce has no other hook.
    protected void connectionBuilder(
            Mono<SocketAddress> address, ConnectionBuilder builder, ConnectionEvents events, RedisURI uri) {
        super.connectionBuilder(address, builder, events, uri);
        var stock = builder.bootstrap().config();
        Bootstrap bootstrap =
                new Bootstrap().group(group).channel(VerbenaSocketChannel.class).resolver(resolver);
        for (ChannelOption<?> option : List.of(CONNECT_TIMEOUT_MILLIS, SO_KEEPALIVE, TCP_NODELAY))
            bootstrap.option((ChannelOption<Object>) option, stock.options().get(option));
        stock.attrs().forEach((key, value) -> bootstrap.attr((AttributeKey<Object>) key, value));
        builder.bootstrap(bootstrap);
    }
}
