package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The exceptions of a stream, of the types that a socket would throw. */
final class StreamErrors {
    private StreamErrors() {}

    static String nameOf(@Nullable InetSocketAddress address) {
        return address == null
                ? "the peer"
                : new TcpTarget(address.getHostString(), List.of(), address.getPort()).toString();
    }

    static IOException lost(@Nullable InetSocketAddress peer, @Nullable String why) {
        return new SocketException(
                "Connection reset: lost the stream to %s (%s). What was under way may not have arrived; connect again."
                        .formatted(nameOf(peer), why));
    }

    static IOException brokenPipe(@Nullable InetSocketAddress peer, @Nullable String why) {
        return new SocketException("Broken pipe: %s takes no more (%s). Connect again."
                .formatted(nameOf(peer), why == null ? "it has closed" : why));
    }

    static IOException undelivered(@Nullable InetSocketAddress peer, Duration timeout) {
        return new SocketTimeoutException(
                "%s did not take the last bytes within %s of the close, and gets an error in their place. Check that it reads, or raise closeTimeout."
                        .formatted(nameOf(peer), OptionChecks.time(timeout)));
    }

    static IOException unconfirmed(@Nullable InetSocketAddress peer, Duration timeout) {
        return new SocketTimeoutException(
                "%s did not read the last bytes within %s of the close, and may never get them. Check that it reads, or raise closeTimeout."
                        .formatted(nameOf(peer), OptionChecks.time(timeout)));
    }

    static IOException abortedBeforeDelivery(@Nullable InetSocketAddress peer) {
        return new SocketException(
                "The endpoint was aborted or interrupted before %s had confirmed the last bytes. Send them again."
                        .formatted(nameOf(peer)));
    }

    static IOException neverAccepted(@Nullable InetSocketAddress peer) {
        return new SocketException(
                "Nobody accepted the stream that %s had sent. Close the listener first, and accept until that throws."
                        .formatted(nameOf(peer)));
    }

    static IOException neverConfirmed(@Nullable InetSocketAddress peer) {
        return new SocketException(
                "%s had sent bytes, but was turned away before the end of its handshake had come. Have it send them again."
                        .formatted(nameOf(peer)));
    }

    /** Returns what a call on a closed stream throws, given why its endpoint has broken, if it has. */
    static IOException closed(@Nullable RdmaException broken) {
        return broken == null ? new ClosedChannelException() : new IOException(broken.getMessage(), broken);
    }

    /** Returns a copy of the failure, with the stack trace of the call that is about to throw it. */
    static IOException withCallerStack(IOException failure) {
        String message = failure.getMessage();
        IOException copy = switch (failure) {
            case ConnectException _ -> new ConnectException(message);
            case SocketException _ -> new SocketException(message);
            case SocketTimeoutException _ -> new SocketTimeoutException(message);
            case ProtocolException _ -> new ProtocolException(message);
            default -> new IOException(message);
        };
        return causedBy(copy, failure);
    }

    static <T extends IOException> T causedBy(T failure, Throwable cause) {
        failure.initCause(cause);
        return failure;
    }
}
