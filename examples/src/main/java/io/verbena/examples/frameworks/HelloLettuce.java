package io.verbena.examples.frameworks;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaSocketChannel;

/** A Lettuce client. The arguments are the host and the port of a Redis server, in which it sets the key "greeting". */
public final class HelloLettuce {
    private HelloLettuce() {}

    public static void main(String[] arguments) throws InterruptedException {
        RedisURI uri = RedisURI.create(arguments[0], Integer.parseInt(arguments[1]));
        ClientResources resources =
                ClientResources.builder().nettyCustomizer(new PathPrinter()).build();
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory());
        try (RedisClient client = new VerbenaRedisClient(group, resources, uri);
                StatefulRedisConnection<String, String> connection = client.connect()) {
            connection.sync().set("greeting", "Hello, RDMA");
            System.out.println(connection.sync().get("greeting"));
        } finally {
            group.shutdownGracefully(0, 10, SECONDS).sync();
            resources.shutdown(0, 10, SECONDS).sync();
        }
    }

    private static final class PathPrinter implements NettyCustomizer {
        @Override
        public void afterChannelInitialized(Channel channel) {
            channel.pipeline().addFirst(new ChannelInboundHandlerAdapter() {
                @Override
                public void channelActive(ChannelHandlerContext context) {
                    System.out.println(
                            "client: " + ((VerbenaSocketChannel) channel).path().orElseThrow());
                    context.fireChannelActive();
                }
            });
        }
    }
}
