package io.verbena.stream;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.OutboundHandshake;
import io.verbena.internal.connection.TcpDialer;
import io.verbena.internal.connection.TcpTarget;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Connects a stream by the handshake that its {@link Hello} names, and reports a failure as a socket would. */
final class StreamDialer {
    static final String PLAIN_SERVER = "the server is plain TCP";

    /** A server that may be plain TCP gets the connect timeout divided by this number to answer the hello. */
    private static final int ANSWER_TIMEOUT_DIVISOR = 3;

    private final PendingStream stream;
    private final StreamEndpointState shared;
    private final TcpDialer tcp;
    private final EventLoop.Timer plainFallback;
    private final long startedAt;
    private Hello hello;
    private PendingStream.Step firstStep = () -> {};
    private @Nullable OutboundHandshake connection;
    private boolean isDiscovering;

    StreamDialer(PendingStream stream, TcpTarget target, Hello hello, TcpDialer.SocketFactory sockets) {
        this.stream = stream;
        this.shared = stream.shared;
        this.hello = hello;
        this.plainFallback = shared.loop.newTimer(this::checkAnswered);
        this.startedAt = shared.loop.now();
        this.tcp = new TcpDialer(shared.loop, address -> connect(sockets, address), target, stream.timeout);
        stream.onFailed(this::onStepFailed);
        stream.onEnded(this::cancel);
    }

    /** Prepares brpc's hello before it connects, because a listener takes a slow client for plain TCP. */
    private Sockets.Channel connect(TcpDialer.SocketFactory sockets, InetSocketAddress address) throws IOException {
        if (hello == Hello.BRPC || hello == Hello.BRPC_V1)
            firstStep = new BrpcClientHandshake(stream, address.getAddress(), hello == Hello.BRPC ? 2 : 1);
        else if (mayTryPlain()) awaitAnswer(); // Each address, and each new attempt, gets the whole time to answer.
        return sockets.connect(address);
    }

    void dial() {
        if (hello == Hello.DISCOVER && (hasSecret() || !shared.mayUseTcp())) hello = Hello.VERBENA;
        if (hello == Hello.DISCOVER) {
            tcp.dial(this::discover, this::onDialFailed);
        } else if (hello == Hello.VERBENA || hello == Hello.VERBENA_OR_NONE) {
            dialVerbena();
        } else if (hasSecret()) {
            stream.fail(new ConnectException(
                    "Cannot connect to %s with Hello.%s: this end has a secret, which a server can prove only in Verbena's handshake. Use Hello.VERBENA, or a context without a secret."
                            .formatted(tcp.target, hello)));
        } else if (hello == Hello.NONE) {
            dialPlain(PLAIN_SERVER);
        } else {
            dialTcp();
        }
    }

    private void dialVerbena() {
        connection = new OutboundHandshake(shared.handshakes, stream.handOver(this::onHandshakeFailed), stream.timeout);
        connection.backdate(startedAt);
        connection.dial(tcp);
    }

    private void discover(Sockets.Channel socket) {
        tcp.keepForNextDial(socket);
        isDiscovering = true;
        // A host that drops the question must not make a connect with a short timeout fail.
        long maxNanos = nanosLeft() / 2;
        shared.discovery.discover(socket, tcp.nanosSinceConnect(), maxNanos, whyPlain -> {
            if (!isDiscovering) return; // The stream has ended meanwhile.
            isDiscovering = false;
            if (whyPlain == null) dialVerbena();
            else dialPlain(whyPlain);
        });
    }

    private long nanosLeft() {
        return NANOSECONDS.convert(stream.timeout) - (shared.loop.now() - startedAt);
    }

    private void dialPlain(String why) {
        hello = Hello.NONE;
        stream.passedOver.add(why);
        firstStep = stream::finishOnPlainTcp;
        try {
            stream.checkMayUseTcp();
            dialTcp();
        } catch (IOException deviceNamed) {
            onStepFailed(deviceNamed);
        }
    }

    private void dialTcp() {
        tcp.dial(
                socket -> {
                    stream.use(socket);
                    stream.continueWith(firstStep);
                },
                this::onDialFailed);
    }

    private void onDialFailed(IOException failure) {
        stream.fail(StreamErrors.causedBy(new ConnectException(tcp.explain(failure)), failure));
    }

    private boolean mayTryPlain() {
        return hello == Hello.VERBENA_OR_NONE && shared.mayUseTcp() && !hasSecret();
    }

    private boolean hasSecret() {
        return shared.contextOptions.secret().isPresent();
    }

    private void awaitAnswer() {
        long nanos = Math.min(
                NANOSECONDS.convert(stream.timeout),
                shared.contextOptions.connectTimeout().toNanos());
        plainFallback.start(nanos / ANSWER_TIMEOUT_DIVISOR);
    }

    private void checkAnswered() {
        if (Objects.requireNonNull(connection).isUnanswered()) fallBackToPlain("it did not answer");
        else awaitAnswer();
    }

    private void fallBackToPlain(@Nullable String why) {
        stream.restartDeadline(nanosLeft());
        cancel();
        dialPlain("the server refused the hello: " + why);
    }

    private void onHandshakeFailed(RdmaException failure) {
        boolean hasTimedOut = failure.kind() == RdmaException.Kind.TIMED_OUT;
        Throwable cause = failure.getCause();
        boolean mayBePlain = Objects.requireNonNull(connection).isUnanswered() && (cause != null || hasTimedOut);
        if (mayBePlain && cause != null && mayTryPlain()) {
            fallBackToPlain(cause.getMessage());
            return;
        }
        String message = failure.getMessage();
        if (mayBePlain && hasSecret())
            message += " A plain TCP server cannot prove this end's secret, and needs a context without one.";
        else if (mayBePlain) message += " If the server is plain TCP, connect with Hello.NONE.";
        else if (failure.kind() == RdmaException.Kind.UNAVAILABLE && cause == null && !shared.mayUseTcp())
            message += " " + shared.whyNotTcp() + ".";
        fail(message, hasTimedOut, cause != null ? cause : failure);
    }

    private void onStepFailed(IOException failure) {
        String message = "Cannot connect to %s (%s).".formatted(tcp.target, failure.getMessage());
        boolean hasTimedOut = failure instanceof SocketTimeoutException;
        if (hasTimedOut && tcp.isUnanswered()) message = tcp.explainSilence(stream.timeout);
        else if (hasTimedOut) message += " Check the address, and that the peer runs and accepts.";
        fail(message, hasTimedOut, failure);
    }

    private void fail(@Nullable String message, boolean hasTimedOut, Throwable cause) {
        IOException failure = hasTimedOut
                ? new SocketTimeoutException(message)
                : cause instanceof ProtocolException ? new ProtocolException(message) : new ConnectException(message);
        stream.fail(StreamErrors.causedBy(failure, cause));
    }

    private void cancel() {
        plainFallback.stop();
        if (connection != null) connection.cancel();
        tcp.cancel();
        isDiscovering = false;
    }
}
