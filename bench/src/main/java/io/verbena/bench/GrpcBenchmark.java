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
import io.netty.channel.unix.DomainSocketAddress;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Measures grpc-java with direct executors. The arguments are a {@link NettyTransport}, and {@code unary} for calls of
 * 64 bytes or {@code streaming} for messages of 64 KiB. The {@link CommandLoop}'s command is {@code SECONDS}.
 *
 * <p>Each call is made on the event loop that completed the previous one. A blocking caller would be a third thread,
 * which on two cores would have to preempt a busy-waiting loop for every call.
 */
public final class GrpcBenchmark implements CommandLoop.Benchmark {
    static final int MESSAGE_BYTES = 64 << 10;

    private static final MethodDescriptor<byte[], byte[]> ECHO = method("Echo", MethodDescriptor.MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> FLOOD =
            method("Flood", MethodDescriptor.MethodType.SERVER_STREAMING);
    private static final int CALL_BYTES = 64;
    private static final double LEAD_IN_SHARE = 0.1;

    private final ManagedChannel channel;
    private final boolean isUnary;
    private volatile boolean isMeasuring;

    private GrpcBenchmark(String transport, boolean isUnary) throws IOException {
        this.isUnary = isUnary;
        NettyTransport far = NettyTransport.of(transport, () -> isMeasuring);
        NettyTransport near = NettyTransport.of(transport, () -> isMeasuring);
        // A name that starts with a zero is in the abstract namespace, and leaves no file behind.
        SocketAddress address = transport.equals(NettyTransport.UNIX)
                ? new DomainSocketAddress("\0verbena-bench-" + UUID.randomUUID())
                : NettyTransport.ANY_PORT;
        Server server = NettyServerBuilder.forAddress(address)
                .channelType(far.server())
                .bossEventLoopGroup(far.group())
                .workerEventLoopGroup(far.group())
                .directExecutor()
                .addService(service())
                .build()
                .start();
        SocketAddress bound = address instanceof DomainSocketAddress
                ? address
                : server.getListenSockets().getFirst();
        channel = NettyChannelBuilder.forAddress(bound)
                .channelType(near.client(), bound.getClass())
                .overrideAuthority("localhost")
                .eventLoopGroup(near.group())
                .directExecutor()
                .usePlaintext()
                .build();
    }

    public static void main(String[] arguments) throws Exception {
        CommandLoop.serve(() -> new GrpcBenchmark(arguments[0], arguments[1].equals("unary")));
    }

    @Override
    public double measure(List<String> words, double seconds) {
        isMeasuring = true;
        new Caller(LEAD_IN_SHARE * seconds).microsPerReply();
        double micros = new Caller(seconds).microsPerReply();
        isMeasuring = false;
        return micros;
    }

    /** Makes one call after another until the time is over, and counts the replies. */
    private final class Caller implements StreamObserver<byte[]> {
        private final CompletableFuture<Double> result = new CompletableFuture<>();
        private final long start = System.nanoTime();
        private final long nanos;
        private long replies;

        Caller(double seconds) {
            nanos = (long) (seconds * 1e9);
        }

        double microsPerReply() {
            call();
            return result.join();
        }

        private void call() {
            if (isUnary) {
                ClientCalls.asyncUnaryCall(channel.newCall(ECHO, CallOptions.DEFAULT), new byte[CALL_BYTES], this);
            } else {
                byte[] duration = ByteBuffer.allocate(Long.BYTES).putLong(nanos).array();
                ClientCalls.asyncServerStreamingCall(channel.newCall(FLOOD, CallOptions.DEFAULT), duration, this);
            }
        }

        @Override
        public void onNext(byte[] reply) {
            replies++;
        }

        @Override
        public void onError(Throwable failure) {
            result.completeExceptionally(failure);
        }

        @Override
        public void onCompleted() {
            long elapsed = System.nanoTime() - start;
            if (elapsed < nanos) call();
            else result.complete(elapsed / 1000.0 / replies);
        }
    }

    private static ServerServiceDefinition service() {
        return ServerServiceDefinition.builder("bench")
                .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, reply) -> {
                    reply.onNext(request);
                    reply.onCompleted();
                }))
                .addMethod(FLOOD, ServerCalls.asyncServerStreamingCall(GrpcBenchmark::flood))
                .build();
    }

    /** Sends as fast as flow control allows, for the nanoseconds that the request holds. */
    private static void flood(byte[] request, StreamObserver<byte[]> observer) {
        var replies = (ServerCallStreamObserver<byte[]>) observer;
        long deadline = System.nanoTime() + ByteBuffer.wrap(request).getLong();
        byte[] message = new byte[MESSAGE_BYTES];
        var isOver = new AtomicBoolean();
        replies.setOnReadyHandler(() -> {
            while (!isOver.get() && replies.isReady()) {
                replies.onNext(message);
                if (System.nanoTime() - deadline >= 0 && !isOver.getAndSet(true)) replies.onCompleted();
            }
        });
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
