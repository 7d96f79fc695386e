package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ChosenPath;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A stream until its handshake is over: the TCP connection, the queue pair that is being tried, and the deadline. */
final class PendingStream {
    /** One side's part in one kind of handshake. */
    @FunctionalInterface
    interface Step {
        /** Goes as far as it can without waiting. */
        void proceed() throws IOException;
    }

    final StreamEndpointState shared;

    /** For a step's own deadline. When it has stopped running, the step proceeds. */
    final EventLoop.Timer patience;

    /** Why each better path was not taken. */
    final Set<String> passedOver = new LinkedHashSet<>();

    final Duration timeout;
    private final StreamSocket owner;
    private final EventLoop.Timer deadline;
    private Step step = () -> {};
    private Consumer<IOException> onFailed;
    private @Nullable HandshakeIo courier;
    private @Nullable RdmaDataPath attempt;
    private boolean isOver;

    PendingStream(StreamEndpointState shared, StreamSocket owner, Duration timeout) {
        this.shared = shared;
        this.owner = owner;
        this.timeout = timeout;
        this.onFailed = owner::end;
        this.patience = shared.loop.newTimer(this::proceed);
        this.deadline = shared.loop.newTimer(() -> onFailed.accept(
                new SocketTimeoutException("the handshake did not end within " + OptionChecks.time(timeout))));
        deadline.start(timeout);
    }

    /** In place of failing the stream. */
    void onFailed(Consumer<IOException> action) {
        onFailed = action;
    }

    void fail(IOException cause) {
        owner.end(cause);
    }

    void use(Sockets.Channel line) {
        courier = new HandshakeIo(line);
        line.onReady(owner.onLineReady);
    }

    HandshakeIo courier() {
        return Objects.requireNonNull(courier);
    }

    void continueWith(Step next) {
        step = next;
        proceed();
    }

    void proceed() {
        try {
            if (!isOver) step.proceed();
        } catch (IOException failure) {
            onFailed.accept(failure);
        }
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} for want of resources. */
    RdmaDataPath tryOn(Adapter adapter, boolean isBrpc) {
        dropAttempt();
        attempt = new RdmaDataPath(shared, owner, adapter, isBrpc);
        return attempt;
    }

    /** As {@link #tryOn}, where plain {@code udp} takes the address from which the peer is reached. */
    RdmaDataPath tryTowards(InetAddress peer, Adapter adapter, boolean isBrpc) {
        Adapters adapters = shared.contextState.adapters;
        try {
            return tryOn(
                    adapters.followsPeers(adapter)
                            ? adapters.udpAt(
                                    shared.contextState.platform.sockets().localAddressFor(peer))
                            : adapter,
                    isBrpc);
        } catch (IOException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE, "there is no way to the peer: " + failure.getMessage(), failure);
        }
    }

    @Nullable
    RdmaDataPath attempt() {
        return attempt;
    }

    void dropAttempt() {
        if (attempt == null) return;
        attempt.disconnect(false);
        attempt.discardInput();
        attempt = null;
    }

    void passOver(Object device, @Nullable String why) {
        dropAttempt();
        passedOver.add(device + ": " + why);
    }

    /**
     * Stops the queue pair of a client that is being turned away. That client writes as soon as it has sent its confirmation,
     * and the device acknowledges by itself, so bytes that have come need a connected stream to account for them.
     */
    void finishIfClientHasSent() {
        RdmaDataPath carrier = attempt;
        if (carrier == null) return;
        var _ = carrier.stopReceiving();
        if (carrier.available() > 0) proceed();
    }

    void finishOnRdma() {
        RdmaDataPath carrier = Objects.requireNonNull(attempt);
        finish(carrier, carrier.adapter.toString());
    }

    void finishOnTcp(boolean isFramed) throws IOException {
        checkMayUseTcp();
        dropAttempt();
        finish(
                new TcpDataPath(
                        shared, owner, courier().channel, isFramed, courier().take()),
                TcpDataPath.NAME);
    }

    void checkMayUseTcp() throws IOException {
        if (shared.mayUseTcp()) return;
        throw new ConnectException("%s. The device '%s' was named, so TCP is not taken; add ',tcp' to it, or use auto"
                .formatted(String.join("; ", passedOver), shared.contextOptions.device()));
    }

    private void finish(StreamDataPath carrier, String device) {
        stop();
        owner.onOpened(carrier, ChosenPath.of(device, List.copyOf(passedOver)), courier().channel);
    }

    /** Lets go of the connection and the queue pair, to begin again or for good. */
    void hangUp() {
        patience.stop();
        dropAttempt();
        if (courier != null) courier.channel.close();
        courier = null;
    }

    void cancel() {
        if (attempt != null && attempt.available() > 0)
            shared.deliveryFailures.add(
                    StreamErrors.neverConfirmed(courier().channel.remoteEnd()));
        stop();
        hangUp();
    }

    private void stop() {
        isOver = true;
        patience.stop();
        deadline.stop();
    }
}
