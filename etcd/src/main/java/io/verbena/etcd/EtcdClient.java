package io.verbena.etcd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.Client;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.support.Errors;
import io.grpc.Status;
import io.verbena.control.ControlPlane;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.DatagramChannel;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Wraps jetcd's client with one deployment's key names, and with a timeout for each call. */
final class EtcdClient {
    static final Duration RETRY_DELAY = Duration.ofMillis(200);

    static final Duration CALL_TIMEOUT = Duration.ofSeconds(3);

    /** A call failed, but may still have taken effect. */
    static final class CallFailure extends Exception {
        private static final long serialVersionUID = 1;

        /** Whether etcd rejected the credentials, in which case retrying will not help. */
        final boolean isAccessDenied;

        CallFailure(String message, boolean isAccessDenied, @Nullable Throwable cause) {
            super(message, cause);
            this.isAccessDenied = isAccessDenied;
        }

        /** Returns whether the authentication token has expired, or predates a change of etcd's users or roles. */
        boolean isAuthTokenStale() {
            return Errors.isInvalidTokenError(this) || Errors.isAuthStoreExpired(this);
        }
    }

    final Client client;

    /** Runs callbacks, which may block. These are platform threads, which busy virtual threads cannot starve. */
    final Executor threads = Executors.newCachedThreadPool(
            Thread.ofPlatform().daemon().name("verbena-etcd").factory());

    private final EtcdOptions options;

    EtcdClient(Client client, EtcdOptions options) {
        this.client = client;
        this.options = options;
    }

    static ByteSequence bytes(String text) {
        return ByteSequence.from(text, UTF_8);
    }

    int endpointCount() {
        return options.endpoints().size();
    }

    ByteSequence claimKey(int node) {
        return bytes(options.prefix() + node + "/claim");
    }

    /** The key of a record that can be watched begins with its name, so that a watch of its folder sees nothing else. */
    ByteSequence recordKey(int node, String name) {
        return key(name.startsWith(ControlPlane.WATCHABLE_PREFIX) ? name + "/" + node : node + "/records/" + name);
    }

    ByteSequence key(String afterPrefix) {
        return bytes(options.prefix() + afterPrefix);
    }

    /** Undoes {@link #key}. */
    String afterPrefix(KeyValue entry) {
        return entry.getKey().toString(UTF_8).substring(options.prefix().length());
    }

    static <T> T await(Supplier<CompletableFuture<T>> call) throws CallFailure, InterruptedException {
        try {
            return call.get().get(CALL_TIMEOUT.toNanos(), NANOSECONDS);
        } catch (TimeoutException failure) {
            throw new CallFailure("no answer", false, failure);
        } catch (ExecutionException | RuntimeException failure) {
            Throwable root = failure;
            while (root.getCause() != null) root = root.getCause();
            String message = String.valueOf(root.getMessage());
            boolean isAccessDenied = Status.fromThrowable(failure).getCode() == Status.Code.PERMISSION_DENIED
                    || message.matches("(?s).*(authentication failed|user name is empty|permission denied).*");
            throw new CallFailure(message, isAccessDenied, failure);
        }
    }

    /** Returns the local address that routes to etcd. Connecting a UDP socket finds it without sending a packet. */
    Optional<InetAddress> localAddress() {
        URI first = options.endpoints().getFirst();
        try (DatagramChannel socket = DatagramChannel.open()) {
            socket.connect(new InetSocketAddress(InetAddress.getByName(first.getHost()), first.getPort()));
            return Optional.of(((InetSocketAddress) socket.getLocalAddress()).getAddress());
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    @Override
    public String toString() {
        return "etcd at " + options.endpoints();
    }
}
