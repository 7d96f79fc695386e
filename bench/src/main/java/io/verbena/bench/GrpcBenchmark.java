package io.verbena.bench;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.concurrent.Semaphore;
import java.util.function.IntConsumer;

/**
 * Measures grpc-java on the named {@link NettyTransport}, with direct executors. With {@code unary} it prints the
 * microseconds per blocking call of 64 bytes, and with {@code streaming} the GiB/s of 64 KiB messages.
 */
public final class GrpcBenchmark {
    private static final MethodDescriptor<byte[], byte[]> ECHO = method("Echo", MethodDescriptor.MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> FLOOD =
            method("Flood", MethodDescriptor.MethodType.SERVER_STREAMING);
    private static final int MESSAGE_BYTES = 64 << 10;

    private GrpcBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        NettyTransport far = NettyTransport.of(arguments[1]);
        NettyTransport near = NettyTransport.of(arguments[1]);
        Server server = NettyServerBuilder.forAddress(NettyTransport.ANY_PORT)
                .channelType(far.server())
                .bossEventLoopGroup(far.group())
                .workerEventLoopGroup(far.group())
                .directExecutor()
                .addService(service())
                .build()
                .start();
        ManagedChannel channel = NettyChannelBuilder.forAddress(
                        server.getListenSockets().getFirst())
                .channelType(near.client())
                .eventLoopGroup(near.group())
                .directExecutor()
                .usePlaintext()
                .build();
        boolean isUnary = arguments[2].equals("unary");
        IntConsumer work = isUnary ? count -> echo(channel, count) : flood(channel)::acquireUninterruptibly;
        BenchmarkTimer.warmUpFully(100, work);
        double nanos = BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), 100, work);
        System.out.println(isUnary ? nanos / 1000 : MESSAGE_BYTES * 1e9 / nanos / (1 << 30));
    }

    private static void echo(ManagedChannel channel, int count) {
        for (int i = 0; i < count; i++) ClientCalls.blockingUnaryCall(channel, ECHO, CallOptions.DEFAULT, new byte[64]);
    }

    /** Starts an endless stream, and returns a semaphore that gains a permit for each message received. */
    private static Semaphore flood(ManagedChannel channel) {
        var arrived = new Semaphore(0);
        ClientCalls.asyncServerStreamingCall(
                channel.newCall(FLOOD, CallOptions.DEFAULT), new byte[0], new StreamObserver<>() {
                    @Override
                    public void onNext(byte[] message) {
                        arrived.release();
                    }

                    @Override
                    public void onError(Throwable failure) {
                        System.err.println("The stream has failed: " + failure);
                        Runtime.getRuntime().halt(1);
                    }

                    @Override
                    public void onCompleted() {}
                });
        return arrived;
    }

    private static ServerServiceDefinition service() {
        byte[] message = new byte[MESSAGE_BYTES];
        return ServerServiceDefinition.builder("bench")
                .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, reply) -> {
                    reply.onNext(request);
                    reply.onCompleted();
                }))
                .addMethod(FLOOD, ServerCalls.asyncServerStreamingCall((_, observer) -> {
                    var replies = (ServerCallStreamObserver<byte[]>) observer;
                    replies.setOnReadyHandler(() -> {
                        while (replies.isReady()) replies.onNext(message);
                    });
                }))
                .build();
    }

    private static MethodDescriptor<byte[], byte[]> method(String name, MethodDescriptor.MethodType type) {
        return MethodDescriptor.newBuilder(new ByteArrayMarshaller(), new ByteArrayMarshaller())
                .setFullMethodName("bench/" + name)
                .setType(type)
                .build();
    }

    private static final class ByteArrayMarshaller implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] value) {
            return new ByteArrayInputStream(value);
        }

        @Override
        public byte[] parse(InputStream input) {
            try {
                byte[] value = new byte[input.available()];
                input.readNBytes(value, 0, value.length);
                return value;
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
