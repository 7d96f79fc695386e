package io.verbena.stream;

import io.verbena.internal.connection.HandshakeDialer;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** Makes the TCP connection of a connecting stream, to each of the host's addresses in turn, and begins its handshake. */
final class StreamDialer {
    /** Begins a TCP connection. */
    @FunctionalInterface
    interface Connector {
        Sockets.Channel connect(InetSocketAddress address) throws IOException;
    }

    private final PendingStream opening;
    private final HandshakeDialer.Target target;
    private final Connector connector;
    private final Deque<InetAddress> addresses;
    private Hello hello;
    private boolean isConnected;
    private @Nullable ClientHandshake call;

    StreamDialer(PendingStream opening, HandshakeDialer.Target target, Hello hello, Connector connector) {
        this.opening = opening;
        this.target = target;
        this.hello = hello;
        this.connector = connector;
        this.addresses = new ArrayDeque<>(target.addresses());
        opening.onFailed(this::onFailed);
    }

    /** The hello is ready before the connection is, because a listener takes a slow client for plain TCP. */
    void dial() {
        InetAddress address = addresses.element();
        isConnected = false;
        if (hasSecret() && hello != Hello.VERBENA && hello != Hello.VERBENA_OR_NONE) {
            opening.fail(new ConnectException(
                    "Cannot connect to %s with Hello.%s: this end has a secret, which a server can prove only in Verbena's handshake. Use Hello.VERBENA, or a context without a secret."
                            .formatted(target, hello)));
            return;
        }
        try {
            PendingStream.Step handshake = handshakeWith(address);
            opening.use(connector.connect(new InetSocketAddress(address, target.port())));
            if (addresses.size() > 1)
                opening.patience.start(
                        opening.timeout.dividedBy(target.addresses().size()));
            opening.continueWith(() -> awaitConnection(handshake));
        } catch (IOException failure) {
            onFailed(failure);
        }
    }

    private PendingStream.Step handshakeWith(InetAddress address) throws IOException {
        call = null;
        return switch (hello) {
            case VERBENA, VERBENA_OR_NONE -> {
                call = new ClientHandshake(opening, address, mayTryPlain());
                yield call;
            }
            case BRPC, BRPC_V1 -> new BrpcClientHandshake(opening, address, hello == Hello.BRPC ? 2 : 1);
            case NONE -> {
                if (opening.passedOver.isEmpty()) opening.passedOver.add("the server is plain TCP");
                opening.checkMayUseTcp();
                yield () -> opening.finishOnTcp(false);
            }
        };
    }

    private boolean mayTryPlain() {
        return hello == Hello.VERBENA_OR_NONE && opening.shared.mayUseTcp() && !hasSecret();
    }

    private boolean hasSecret() {
        return opening.shared.contextOptions.secret().isPresent();
    }

    private String remedyForPlainServer() {
        return hasSecret()
                ? "A plain TCP server cannot prove this end's secret, and needs a context without one"
                : "If the server is plain TCP, connect with Hello.NONE";
    }

    private void awaitConnection(PendingStream.Step handshake) throws IOException {
        isConnected = opening.courier().channel.finishConnecting();
        if (isConnected) {
            opening.patience.stop();
            opening.continueWith(handshake);
        } else if (addresses.size() > 1 && !opening.patience.isRunning()) {
            throw new ConnectException("no answer");
        }
    }

    private void onFailed(IOException failure) {
        boolean isUnanswered = isConnected && call != null && !call.isAnswered();
        opening.hangUp();
        if (failure instanceof SocketTimeoutException) {
            opening.fail(timedOut());
        } else if (!isConnected && addresses.size() > 1) {
            addresses.remove();
            opening.passedOver.clear();
            dial();
        } else if (isUnanswered && mayTryPlain()) {
            hello = Hello.NONE;
            opening.passedOver.clear();
            opening.passedOver.add("the server refused the hello: " + failure.getMessage());
            dial();
        } else {
            opening.fail(explain(failure, isUnanswered));
        }
    }

    private IOException timedOut() {
        String remedy = !isConnected
                ? "Check the address and any firewall"
                : call != null && call.isAnswered()
                        ? "A probe of full size got no answer; check firewalls and MTUs"
                        : "Check that it runs and accepts. " + remedyForPlainServer();
        return new SocketTimeoutException(
                "Cannot connect to %s within %s. %s.".formatted(target, OptionChecks.time(opening.timeout), remedy));
    }

    private IOException explain(IOException failure, boolean isUnanswered) {
        String remedy = isUnanswered
                ? " " + remedyForPlainServer() + "."
                : isConnected || hello == Hello.NONE ? "" : " " + HandshakeDialer.remedyFor(failure);
        String message = "Cannot connect to %s (%s).%s".formatted(target, failure.getMessage(), remedy);
        return StreamErrors.causedBy(
                failure instanceof ProtocolException ? new ProtocolException(message) : new ConnectException(message),
                failure);
    }
}
