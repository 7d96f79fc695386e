package io.verbena.sockets.programs;

import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.ServerCalls;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.Future;

/** An echo service on gRPC's shaded Netty. Without an argument it is the server, and with a port it is the client. */
final class GrpcEcho {
    private static final MethodDescriptor<byte[], byte[]> ECHO = MethodDescriptor.newBuilder(
                    new BytesMarshaller(), new BytesMarshaller())
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("Echo/Call")
            .build();

    private GrpcEcho() {}

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) serve();
        else call(Integer.parseInt(arguments[0]));
    }

    private static void serve() throws IOException, InterruptedException {
        Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .maxInboundMessageSize(Payloads.MAX_MESSAGE_BYTES)
                .addService(ServerServiceDefinition.builder("Echo")
                        .addMethod(ECHO, ServerCalls.asyncUnaryCall((request, reply) -> {
                            reply.onNext(request);
                            reply.onCompleted();
                        }))
                        .build())
                .build()
                .start();
        System.out.println("listening at " + server.getPort());
        server.awaitTermination();
    }

    /** All the calls of a pass are in flight together, so that bytes flow both ways at once. */
    private static void call(int port) throws Exception {
        ManagedChannel channel = NettyChannelBuilder.forAddress(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
                .maxInboundMessageSize(Payloads.MAX_MESSAGE_BYTES)
                .usePlaintext()
                .build();
        ClientLoop.run(payloads -> {
            List<? extends Future<byte[]>> replies = payloads.stream()
                    .map(payload -> ClientCalls.futureUnaryCall(channel.newCall(ECHO, CallOptions.DEFAULT), payload))
                    .toList();
            for (int i = 0; i < payloads.size(); i++)
                Payloads.check(replies.get(i).get(), payloads.get(i));
        });
    }

    private static final class BytesMarshaller implements MethodDescriptor.Marshaller<byte[]> {
        @Override
        public InputStream stream(byte[] message) {
            return new ByteArrayInputStream(message);
        }

        @Override
        public byte[] parse(InputStream message) {
            try {
                return message.readAllBytes();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
