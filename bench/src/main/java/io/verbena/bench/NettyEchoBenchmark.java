package io.verbena.bench;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.util.ReferenceCountUtil;
import java.util.concurrent.Semaphore;
import java.util.function.IntConsumer;

/** Prints the microseconds per 64-byte round trip between two event loops of the named {@link NettyTransport}. */
public final class NettyEchoBenchmark extends ChannelInboundHandlerAdapter {
    private static final int BYTES = 64;

    private final Semaphore finished = new Semaphore(0);
    private int tripsLeft;
    private int echoed;

    private NettyEchoBenchmark() {}

    public static void main(String[] arguments) throws InterruptedException {
        NettyTransport far = NettyTransport.of(arguments[1], () -> true);
        NettyTransport near = NettyTransport.of(arguments[1], () -> true);
        Channel server = new ServerBootstrap()
                .group(far.group())
                .channel(far.server())
                .childHandler(new Echo())
                .bind(NettyTransport.ANY_PORT)
                .sync()
                .channel();
        var client = new NettyEchoBenchmark();
        Channel channel = new Bootstrap()
                .group(near.group())
                .channel(near.client())
                .handler(client)
                .connect(server.localAddress())
                .sync()
                .channel();
        IntConsumer trips = count -> {
            channel.eventLoop().execute(() -> {
                client.tripsLeft = count;
                send(channel);
            });
            client.finished.acquireUninterruptibly();
        };
        BenchmarkTimer.warmUpFully(2000, trips);
        System.out.println(BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), 2000, trips) / 1000);
    }

    private static void send(Channel channel) {
        var _ = channel.writeAndFlush(channel.alloc().ioBuffer(BYTES).writeZero(BYTES), channel.voidPromise());
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        echoed += ((ByteBuf) message).readableBytes();
        ReferenceCountUtil.release(message);
        if (echoed < BYTES) return;
        echoed = 0;
        if (--tripsLeft > 0) send(context.channel());
        else finished.release();
    }

    private static final class Echo extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            var _ = context.writeAndFlush(message, context.voidPromise());
        }
    }
}
