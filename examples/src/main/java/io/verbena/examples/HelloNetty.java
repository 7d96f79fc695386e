package io.verbena.examples;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.LineBasedFrameDecoder;
import io.netty.handler.codec.string.StringDecoder;
import io.netty.handler.codec.string.StringEncoder;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaServerSocketChannel;
import io.verbena.netty.VerbenaSocketChannel;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;

/** A Netty server and client that exchange lines of text. Only the three marked lines differ from NIO's. */
final class HelloNetty {
    public static void main(String[] arguments) throws Exception {
        var reply = new CompletableFuture<String>();
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory()); // Changed.
        try {
            Channel server = new ServerBootstrap()
                    .group(group)
                    .channel(VerbenaServerSocketChannel.class) // Changed.
                    .childHandler(onEachLine((channel, name) -> {
                        var _ = channel.writeAndFlush("Hello, " + name + "\n");
                    }))
                    .bind("127.0.0.1", 0)
                    .sync()
                    .channel();
            Channel client = new Bootstrap()
                    .group(group)
                    .channel(VerbenaSocketChannel.class) // Changed.
                    .handler(onEachLine((_, line) -> reply.complete(line)))
                    .connect(server.localAddress())
                    .sync()
                    .channel();

            client.writeAndFlush("RDMA\n").sync();
            System.out.println(reply.get(10, SECONDS));
            System.out.println("path: " + ((VerbenaSocketChannel) client).path().orElseThrow());
        } finally {
            group.shutdownGracefully(0, 10, SECONDS).sync();
        }
    }

    private static ChannelInitializer<Channel> onEachLine(BiConsumer<Channel, String> action) {
        return new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(new LineBasedFrameDecoder(1024), new StringDecoder(), new StringEncoder());
                channel.pipeline().addLast(new SimpleChannelInboundHandler<String>() {
                    @Override
                    protected void channelRead0(ChannelHandlerContext context, String line) {
                        action.accept(channel, line);
                    }
                });
            }
        };
    }
}
