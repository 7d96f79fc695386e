package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaServerSocketChannel;
import io.verbena.netty.VerbenaSocketChannel;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CountDownLatch;

/** Unmodified grpc-java over RDMA. The methods are written out, where a real service would generate them. */
public final class HelloGrpc {
    private static final MethodDescriptor<String, String> GREET = method("Greet", MethodDescriptor.MethodType.UNARY);
    private static final MethodDescriptor<String, String> SPELL =
            method("Spell", MethodDescriptor.MethodType.SERVER_STREAMING);

    private HelloGrpc() {}

    public static void main(String[] arguments) throws Exception {
        var cancelled = new CountDownLatch(1);
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory());
        Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .channelType(VerbenaServerSocketChannel.class)
                .bossEventLoopGroup(group)
                .workerEventLoopGroup(group)
                .addService(service(cancelled))
                .build()
                .start();
        ManagedChannel channel = NettyChannelBuilder.forAddress(
                        server.getListenSockets().getFirst())
                .channelType(VerbenaSocketChannel.class)
                .eventLoopGroup(group)
                .usePlaintext()
                .build();
        try {
            call(channel, cancelled);
        } finally {
            channel.shutdownNow().awaitTermination(10, SECONDS);
            server.shutdownNow().awaitTermination(10, SECONDS);
            group.shutdownGracefully(0, 10, SECONDS).sync();
        }
    }

    private static void call(ManagedChannel channel, CountDownLatch cancelled) throws Exception {
        CallOptions inTime = CallOptions.DEFAULT.withDeadlineAfter(30, SECONDS);
        System.out.println(ClientCalls.blockingUnaryCall(channel, GREET, inTime, "RDMA"));

        var letters = ClientCalls.blockingV2ServerStreamingCall(channel, SPELL, inTime, "RDMA");
        System.out.println(letters.read() + ", " + letters.read());
        letters.cancel("That is enough", null);
        if (cancelled.await(30, SECONDS)) System.out.println("The server saw the cancellation");

        try {
            ClientCalls.blockingServerStreamingCall(
                            channel, SPELL, CallOptions.DEFAULT.withDeadlineAfter(100, MILLISECONDS), "RDMA")
                    .forEachRemaining(_ -> {});
        } catch (StatusRuntimeException late) {
            System.out.println(late.getStatus().getCode());
        }
    }

    /** Spell never completes, so that its callers have something to cancel. */
    private static ServerServiceDefinition service(CountDownLatch cancelled) {
        return ServerServiceDefinition.builder("hello")
                .addMethod(GREET, ServerCalls.asyncUnaryCall((name, reply) -> {
                    reply.onNext("Hello, " + name);
                    reply.onCompleted();
                }))
                .addMethod(SPELL, ServerCalls.asyncServerStreamingCall((word, replies) -> {
                    ((ServerCallStreamObserver<String>) replies).setOnCancelHandler(cancelled::countDown);
                    word.chars().mapToObj(Character::toString).forEach(replies::onNext);
                }))
                .build();
    }

    private static MethodDescriptor<String, String> method(String name, MethodDescriptor.MethodType type) {
        return MethodDescriptor.newBuilder(new Text(), new Text())
                .setFullMethodName("hello/" + name)
                .setType(type)
                .build();
    }

    private static final class Text implements MethodDescriptor.Marshaller<String> {
        @Override
        public InputStream stream(String value) {
            return new ByteArrayInputStream(value.getBytes(UTF_8));
        }

        @Override
        public String parse(InputStream input) {
            try {
                return new String(input.readAllBytes(), UTF_8);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
