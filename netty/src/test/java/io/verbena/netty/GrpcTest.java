package io.verbena.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.verbena.stream.Hello;
import io.verbena.testing.ReservedPort;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Unmodified grpc-java on Verbena's channels. */
@ExtendWith(TimeoutExtension.class)
class GrpcTest {
    private static final MethodDescriptor.Marshaller<byte[]> BYTES = new MethodDescriptor.Marshaller<>() {
        @Override
        public InputStream stream(byte[] value) {
            return new ByteArrayInputStream(value);
        }

        @Override
        public byte[] parse(InputStream input) {
            try {
                return input.readAllBytes();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    };
    private static final MethodDescriptor<byte[], byte[]> ECHO = method("Echo", MethodDescriptor.MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> HANG = method("Hang", MethodDescriptor.MethodType.UNARY);
    private static final MethodDescriptor<byte[], byte[]> CHAT =
            method("Chat", MethodDescriptor.MethodType.BIDI_STREAMING);

    private final EventLoopFixture loops = new EventLoopFixture("auto");
    private final ReservedPort restartPort = new ReservedPort();
    private final Semaphore hanging = new Semaphore(0);
    private final Semaphore cancellations = new Semaphore(0);
    private final List<Server> servers = new ArrayList<>();
    private final List<VerbenaSocketChannel> dialled = new CopyOnWriteArrayList<>();
    private ManagedChannel channel;

    private static MethodDescriptor<byte[], byte[]> method(String name, MethodDescriptor.MethodType type) {
        return MethodDescriptor.newBuilder(BYTES, BYTES)
                .setFullMethodName("test/" + name)
                .setType(type)
                .build();
    }

    private int serve(boolean onVerbena, int port) throws IOException {
        NettyServerBuilder builder =
                NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
        if (onVerbena)
            builder.channelType(VerbenaServerSocketChannel.class)
                    .bossEventLoopGroup(loops.servers)
                    .workerEventLoopGroup(loops.servers);
        servers.add(builder.addService(ServerServiceDefinition.builder("test")
                        .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, reply) -> {
                            reply.onNext(request);
                            reply.onCompleted();
                        }))
                        .addMethod(HANG, ServerCalls.asyncUnaryCall((_, reply) -> {
                            ((ServerCallStreamObserver<byte[]>) reply).setOnCancelHandler(cancellations::release);
                            hanging.release();
                        }))
                        .addMethod(CHAT, ServerCalls.asyncBidiStreamingCall(replies -> replies))
                        .build())
                .build()
                .start());
        return servers.getLast().getPort();
    }

    /** A stock client, if there is no hello. */
    private void connect(int port, Hello hello) {
        NettyChannelBuilder builder = NettyChannelBuilder.forAddress(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
                .usePlaintext();
        if (hello != null) {
            builder.eventLoopGroup(loops.clients)
                    .withOption(VerbenaSocketChannel.HELLO, hello)
                    .channelFactory(() -> {
                        dialled.add(new VerbenaSocketChannel());
                        return dialled.getLast();
                    });
        }
        channel = builder.build();
    }

    private String device() {
        return dialled.getLast().path().orElseThrow().device();
    }

    @AfterEach
    void stop() throws InterruptedException {
        try (loops;
                restartPort) {
            assertThat(channel.shutdownNow().awaitTermination(30, SECONDS)).isTrue();
            for (Server server : servers)
                assertThat(server.shutdownNow().awaitTermination(30, SECONDS)).isTrue();
        }
    }

    private static byte[] bytes(int size) {
        byte[] bytes = new byte[size];
        new SplittableRandom(size).nextBytes(bytes);
        return bytes;
    }

    private void assertEchoes(int size) {
        assertThat(ClientCalls.blockingUnaryCall(channel, ECHO, CallOptions.DEFAULT.withWaitForReady(), bytes(size)))
                .isEqualTo(bytes(size));
    }

    private static Status.Code codeOf(Future<?> call) {
        return Status.fromThrowable(catchThrowable(call::get)).getCode();
    }

    @ParameterizedTest
    @CsvSource({
        "true, VERBENA, shm",
        "true, , ",
        "false, NONE, tcp",
        "false, VERBENA_OR_NONE, tcp",
        "true, DISCOVER, shm",
        "false, DISCOVER, tcp"
    })
    void unaryAndStreamingCallsRunWithEitherEndOnVerbena(boolean isServerOnVerbena, Hello hello, String device)
            throws Exception {
        connect(serve(isServerOnVerbena, 0), hello);
        assertEchoes(0);
        assertEchoes(3_000_000);

        var chat = ClientCalls.blockingBidiStreamingCall(channel, CHAT, CallOptions.DEFAULT);
        for (int size = 1; size < 100_000; size += 997) chat.write(bytes(size));
        chat.halfClose();
        for (int size = 1; size < 100_000; size += 997) assertThat(chat.read()).isEqualTo(bytes(size));
        assertThat(chat.read()).isNull();
        if (hello != null) assertThat(device()).isEqualTo(device);
    }

    @Test
    void aDeadlineAndACancellationReachTheServer() throws Exception {
        connect(serve(true, 0), Hello.VERBENA);
        assertEchoes(1);
        var cancelled = ClientCalls.futureUnaryCall(channel.newCall(HANG, CallOptions.DEFAULT), bytes(1));
        hanging.acquire();
        cancelled.cancel(true);
        cancellations.acquire();

        var late = ClientCalls.futureUnaryCall(
                channel.newCall(HANG, CallOptions.DEFAULT.withDeadlineAfter(2, SECONDS)), bytes(1));
        assertThat(codeOf(late)).isEqualTo(Status.Code.DEADLINE_EXCEEDED);
        cancellations.acquire();
        assertEchoes(1);
        assertThat(dialled).hasSize(1);
    }

    @Test
    void aClientReconnectsAfterItsServerHasRestarted() throws Exception {
        int port = serve(true, restartPort.number());
        connect(port, Hello.VERBENA);
        var pending = ClientCalls.futureUnaryCall(channel.newCall(HANG, CallOptions.DEFAULT), bytes(1));
        hanging.acquire();
        servers.getLast().shutdownNow().awaitTermination();
        assertThat(codeOf(pending)).isIn(Status.Code.UNAVAILABLE, Status.Code.CANCELLED);
        dialled.getFirst().closeFuture().sync();

        serve(true, port);
        assertEchoes(100_000);
        assertThat(dialled).hasSizeGreaterThan(1);
        assertThat(device()).isEqualTo("shm");
    }
}
