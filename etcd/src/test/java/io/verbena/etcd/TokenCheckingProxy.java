package io.verbena.etcd;

import com.google.protobuf.ByteString;
import io.etcd.jetcd.api.KVGrpc;
import io.etcd.jetcd.api.LeaseGrpc;
import io.etcd.jetcd.api.RangeRequest;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.HandlerRegistry;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerCall;
import io.grpc.ServerMethodDefinition;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.MetadataUtils;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A gRPC proxy that makes an older etcd check the token of a lease's renewal, as etcd does from 3.4.42, 3.5.28 and
 * 3.6.9. The real server judges every token, and words every refusal.
 */
final class TokenCheckingProxy implements AutoCloseable {
    private static final Metadata.Key<String> TOKEN = Metadata.Key.of("token", Metadata.ASCII_STRING_MARSHALLER);

    private static final MethodDescriptor.Marshaller<byte[]> BYTES = new MethodDescriptor.Marshaller<>() {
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
    };

    /** Holds the reason that etcd gave for each renewal that was refused. */
    final List<String> refusedRenewals = new CopyOnWriteArrayList<>();

    final AtomicInteger acceptedRenewals = new AtomicInteger();

    private final Set<String> seenTokens = ConcurrentHashMap.newKeySet();
    private final Set<String> forgottenTokens = ConcurrentHashMap.newKeySet();
    private final Set<String> methodsThatForget = ConcurrentHashMap.newKeySet();
    private final RangeRequest probe;
    private final ManagedChannel etcd;
    private final Server server;

    /** The proxy checks a token by reading {@code permittedKey} with it. */
    TokenCheckingProxy(int etcdPort, String permittedKey) throws IOException {
        probe = RangeRequest.newBuilder()
                .setKey(ByteString.copyFromUtf8(permittedKey))
                .setSerializable(true)
                .build();
        etcd = NettyChannelBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), etcdPort))
                .usePlaintext()
                .build();
        server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .fallbackHandlerRegistry(new HandlerRegistry() {
                    @Override
                    public ServerMethodDefinition<?, ?> lookupMethod(String name, String authority) {
                        return ServerMethodDefinition.create(
                                MethodDescriptor.newBuilder(BYTES, BYTES)
                                        .setFullMethodName(name)
                                        .setType(MethodDescriptor.MethodType.BIDI_STREAMING)
                                        .build(),
                                TokenCheckingProxy.this::startCall);
                    }
                })
                .build()
                .start();
    }

    String endpoint() {
        return "http://127.0.0.1:" + server.getPort();
    }

    /** Invalidates the token of the next call of {@code method}, so that no other call finds it invalid first. */
    void forgetTokenAtNext(MethodDescriptor<?, ?> method) {
        methodsThatForget.add(method.getFullMethodName());
    }

    /** Returns whether every call that {@link #forgetTokenAtNext} named has come. */
    boolean hasForgottenAll() {
        return methodsThatForget.isEmpty();
    }

    /** Invalidates the tokens that have passed {@code witness}, for calls through this proxy only. */
    void forgetTokensSeenBy(TokenCheckingProxy witness) {
        forgottenTokens.addAll(witness.seenTokens);
    }

    private ServerCall.Listener<byte[]> startCall(ServerCall<byte[], byte[]> call, Metadata headers) {
        String method = call.getMethodDescriptor().getFullMethodName();
        String token = headers.get(TOKEN);
        var credentials = new Metadata();
        if (token != null) {
            seenTokens.add(token);
            if (methodsThatForget.remove(method)) forgottenTokens.add(token);
            credentials.put(TOKEN, forgottenTokens.contains(token) ? "forgotten" : token);
        }
        if (method.equals(LeaseGrpc.getLeaseKeepAliveMethod().getFullMethodName())) {
            Status verdict = check(credentials);
            if (!verdict.isOk()) {
                refusedRenewals.add(String.valueOf(verdict.getDescription()));
                call.close(verdict, new Metadata());
                return new ServerCall.Listener<>() {};
            }
            acceptedRenewals.incrementAndGet();
        }
        return forward(call, credentials);
    }

    private Status check(Metadata credentials) {
        try {
            var _ = KVGrpc.newBlockingStub(etcd)
                    .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(credentials))
                    .range(probe);
            return Status.OK;
        } catch (StatusRuntimeException refusal) {
            return refusal.getStatus();
        }
    }

    private ServerCall.Listener<byte[]> forward(ServerCall<byte[], byte[]> call, Metadata credentials) {
        ClientCall<byte[], byte[]> upstream = etcd.newCall(call.getMethodDescriptor(), CallOptions.DEFAULT);
        upstream.start(
                new ClientCall.Listener<>() {
                    @Override
                    public void onHeaders(Metadata headers) {
                        call.sendHeaders(new Metadata());
                    }

                    @Override
                    public void onMessage(byte[] message) {
                        call.sendMessage(message);
                    }

                    @Override
                    public void onClose(Status status, Metadata trailers) {
                        call.close(status, new Metadata());
                    }
                },
                credentials);
        upstream.request(Integer.MAX_VALUE);
        call.request(Integer.MAX_VALUE);
        return new ServerCall.Listener<>() {
            @Override
            public void onMessage(byte[] message) {
                upstream.sendMessage(message);
            }

            @Override
            public void onHalfClose() {
                upstream.halfClose();
            }

            @Override
            public void onCancel() {
                upstream.cancel("The client has cancelled the call.", null);
            }
        };
    }

    @Override
    public void close() {
        server.shutdownNow();
        etcd.shutdownNow();
    }
}
