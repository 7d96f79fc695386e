package io.verbena.verbs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Fabric;
import io.verbena.base.RdmaException;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.util.LinkLocal;
import io.verbena.internal.util.OptionChecks;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.RejectReasons;
import io.verbena.provider.spi.SystemErrors;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.Condition;
import org.jspecify.annotations.Nullable;

/**
 * One end of a connection that a {@link ConnectionManager} makes ({@code rdma_cm_id}). It moves an ordinary {@link RcQueuePair}
 * to RTS, and to ERROR when the connection ends. Closing or resetting that queue pair closes the connection. Thread-safe.
 *
 * <p>The read depths are the smaller of the two ends'. The caller's MTU, ACK timeout, retry count and traffic class hold for both
 * ends, and each end's RNR retry count holds for what is sent to it. {@link QueuePair#attributes} shows the outcome.
 */
public final class Connection implements AutoCloseable {
    /** Later releases may add members. */
    public enum State {
        /** A caller waits for {@link #accept} or {@link #reject}. */
        REQUESTED,
        CONNECTING,
        ESTABLISHED,
        /** This end has called {@link #disconnect}, and the peer has yet to confirm. */
        DISCONNECTING,
        /** The connection was established, and has ended. */
        DISCONNECTED,
        /** The connection has ended before it was established. {@link #failure} says why. */
        FAILED
    }

    static final String LISTENER_CLOSED = "the listener has closed";

    /** Only the manager changes the deadline. */
    long deadline;

    private final ConnectionManager manager;
    private final long serial;
    private final Condition changes;
    private final InetSocketAddress remote;
    private volatile InetSocketAddress local = new InetSocketAddress(0);
    private volatile State state = State.CONNECTING;
    private volatile byte[] privateData = {};
    private volatile @Nullable RdmaException failure;
    private volatile @Nullable ManagedQueuePair queuePair;
    /** The listener in whose backlog this connection has a place. */
    private @Nullable ConnectionListener listener;

    private @Nullable ConnectionHandle handle;
    /** The caller's request, at a listener's end. */
    private ConnectionEvent.@Nullable Proposal request;

    private boolean closed;

    Connection(
            ConnectionManager manager, long serial, InetSocketAddress remote, @Nullable ConnectionListener listener) {
        this.manager = manager;
        this.serial = serial;
        this.remote = remote;
        this.listener = listener;
        this.changes = manager.waits.lock.newCondition();
    }

    /** Returns the state as of the manager's last poll or wait. */
    public State state() {
        return state;
    }

    /** Returns this end's address. At a caller it is known only once the connection is established. */
    public InetSocketAddress localAddress() {
        return local;
    }

    public InetSocketAddress remoteAddress() {
        return remote;
    }

    /**
     * Returns what the peer's program has sent with its request, its acceptance or its rejection. The protocol carries no length,
     * so the bytes are padded with zeros to 56, 196 or 148. There are none before the peer has answered.
     */
    public byte[] privateData() {
        return privateData.clone();
    }

    /** Returns why the connection has {@link State#FAILED}, or has ended without either end's asking. */
    public Optional<RdmaException> failure() {
        return Optional.ofNullable(failure);
    }

    /** Returns the queue pair. Throws {@link IllegalStateException} if this is a request that has not been accepted. */
    public RcQueuePair queuePair() {
        ManagedQueuePair managed = queuePair;
        if (managed == null)
            throw new IllegalStateException("This connection has no queue pair. Accept it with one first.");
        return managed.pair;
    }

    void dial(RcQueuePair pair, ConnectOptions options) {
        var managed = new ManagedQueuePair(manager.device, pair, options, ConnectionParameters.REQUEST_BYTES, this);
        queuePair = managed;
        manager.setDeadline(this, options.timeout().toNanos());
        InetAddress source = options.localAddress().or(() -> sourceOf(pair)).orElse(null);
        attempt(() -> adopt(manager.handle.connect(source, remote, managed.parameters())));
    }

    /** A path that the user has chosen stands for its IP address. */
    private Optional<InetAddress> sourceOf(RcQueuePair pair) {
        return pair.options()
                .path()
                .map(LocalPath::gid)
                .filter(entry -> entry.fabric() != Fabric.INFINIBAND)
                .map(entry -> LinkLocal.withScope(entry.gid().toInetAddress(), LinkLocal.scopeOf(remote.getAddress())));
    }

    private void adopt(ConnectionHandle adopted) {
        handle = adopted;
        local = adopted.localAddress();
        manager.track(adopted, this);
    }

    void onRequested(ConnectionEvent.Requested event) {
        adopt(event.connection());
        request = event.proposal();
        privateData = padded(request.privateData(), ConnectionParameters.REQUEST_BYTES);
        state = State.REQUESTED;
        if (listener != null && listener.tryQueue(this)) {
            manager.setDeadline(this, ConnectionParameters.ANSWER_NANOS);
            manager.onChanged(this);
            return;
        }
        String reason = listener == null ? LISTENER_CLOSED : "the listener's backlog is full";
        listener = null;
        reject(reason);
    }

    void onHandedOver() {
        if (listener != null) listener.unqueue(this);
    }

    public Connection accept(RcQueuePair pair) {
        return accept(pair, ConnectOptions.defaults());
    }

    /**
     * Accepts a request with {@code pair}, which is in RESET or INIT, and returns this connection at once. Post the first receives
     * before this call, and send once the connection is established. If the caller has given up, the connection fails.
     */
    public Connection accept(RcQueuePair pair, ConnectOptions options) {
        ManagedQueuePair.closeEndedConnection(pair);
        manager.runLocked(() -> {
            checkUnanswered();
            var managed =
                    new ManagedQueuePair(manager.device, pair, options, ConnectionParameters.RESPONSE_BYTES, this);
            queuePair = managed;
            if (state == State.FAILED) return;
            state = State.CONNECTING;
            manager.setDeadline(this, options.timeout().toNanos());
            attempt(() -> {
                managed.connect(handle(), Objects.requireNonNull(request));
                handle().accept(managed.parameters());
            });
        });
        return this;
    }

    /** Rejects a request and closes this connection. A caller that uses Verbena finds the reason in its failure's message. */
    public void reject(String reason) {
        ByteBuffer whatFits = ByteBuffer.allocate(ConnectionParameters.REJECTION_BYTES);
        var _ = UTF_8.newEncoder().encode(CharBuffer.wrap(reason), whatFits, true);
        reject(whatFits.array());
    }

    /** Rejects a request with up to 148 bytes of private data, and closes this connection. */
    public void reject(byte[] data) {
        ManagedQueuePair.checkPrivateData(data, ConnectionParameters.REJECTION_BYTES);
        manager.runLocked(() -> {
            checkUnanswered();
            // On iWARP a rejection without private data looks like a closed port.
            if (handle != null) handle.reject(padded(data, ConnectionParameters.REJECTION_BYTES));
            close();
        });
    }

    private void checkUnanswered() {
        checkOpen();
        if (request == null || queuePair != null)
            throw new IllegalStateException(
                    "Only a request can be accepted or rejected, and only once. This is a " + this + ".");
    }

    /**
     * Waits until the connection is established, for at most the {@link ConnectOptions#timeout}, and returns it. The peer may have
     * disconnected again by then.
     *
     * @throws RdmaException if the connection has failed
     */
    public Connection awaitEstablished() throws InterruptedException {
        return manager.await(changes, () -> state != State.CONNECTING, Long.MAX_VALUE, () -> {
            checkOpen();
            if (state == State.REQUESTED)
                throw new IllegalStateException("This request has not been accepted. Call accept first.");
            if (state != State.FAILED) return this;
            RdmaException cause = Objects.requireNonNull(failure);
            throw new RdmaException(cause.kind(), cause.getMessage(), cause.getCause());
        });
    }

    /**
     * Tells the peer that the connection ends, and moves the queue pair to ERROR, which flushes its requests. So wait for the
     * completions of the sends that have to arrive first, or on iWARP for an answer to them. A connection that is not established yet is given up.
     */
    public void disconnect() {
        manager.runLocked(() -> {
            checkOpen();
            if (state == State.REQUESTED || state == State.CONNECTING) end(givenUp());
            if (state != State.ESTABLISHED) return;
            state = State.DISCONNECTING;
            manager.setDeadline(this, ConnectionParameters.DISCONNECT_NANOS);
            handle().disconnect();
            managed().onDisconnecting();
        });
    }

    /**
     * Waits until the connection has ended, whichever end has asked for that. After {@link #disconnect} this takes at most 5 s.
     * The protocol has no keep-alive, so a peer whose host has died shows only in the completions of requests.
     *
     * @return false after the timeout
     */
    public boolean awaitDisconnected(Duration timeout) throws InterruptedException {
        return manager.await(changes, this::hasEnded, NANOSECONDS.convert(timeout), this::hasEnded);
    }

    boolean hasEnded() {
        return state == State.DISCONNECTED || state == State.FAILED;
    }

    void onEvent(ConnectionEvent event) {
        switch (event) {
            case ConnectionEvent.Accepted accepted ->
                attempt(() -> {
                    managed().connect(handle(), accepted.proposal());
                    handle().establish();
                    onEstablished(accepted.proposal().privateData());
                });
            case ConnectionEvent.Established established -> onEstablished(established.privateData());
            case ConnectionEvent.Rejected rejected -> onRejected(rejected);
            case ConnectionEvent.Disconnected _ ->
                end(
                        isEstablished()
                                ? null
                                : new RdmaException(
                                        RdmaException.Kind.DISCONNECTED,
                                        "%s has ended, or has given up, before the connection was established. Its log may say why."
                                                .formatted(peer())));
            case ConnectionEvent.TimedOut _ -> end(timedOut());
            case ConnectionEvent.Failed failed -> end(failed.failure());
            case ConnectionEvent.Requested _ -> throw new IllegalArgumentException("A request makes a new connection.");
        }
    }

    private void onEstablished(byte[] data) {
        if (state != State.CONNECTING) return;
        if (request == null) privateData = padded(data, ConnectionParameters.RESPONSE_BYTES);
        local = handle().localAddress();
        managed().onEstablished();
        manager.clearDeadline(this);
        leaveBacklog();
        enter(State.ESTABLISHED);
    }

    /** A peer that closes before it has the RTU rejects a connection that stands at this end. */
    private void onRejected(ConnectionEvent.Rejected rejected) {
        if (!isEstablished() && request == null)
            privateData = padded(rejected.privateData(), ConnectionParameters.REJECTION_BYTES);
        end(isEstablished() ? null : RejectReasons.explain(peer(), rejected.reason(), rejected.privateData()));
    }

    void onDeadline() {
        if (state == State.CONNECTING && request != null && managed().pair.hasCompletedRequests()) {
            // Data has come, so only the RTU is missing.
            handle().establish();
            onEstablished(privateData);
        } else {
            end(state == State.DISCONNECTING ? null : timedOut());
        }
    }

    private RdmaException timedOut() {
        String message = state == State.REQUESTED
                ? "The request of %s has waited too long for an answer. Accept or reject it sooner.".formatted(peer())
                : "%s did not answer within %s. %s"
                        .formatted(
                                peer(),
                                OptionChecks.time(
                                        managed().timeout().minusNanos(Math.max(0, deadline - manager.now()))),
                                manager.handle.timeoutRemedy());
        return new RdmaException(RdmaException.Kind.TIMED_OUT, message);
    }

    private RdmaException givenUp() {
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED, "This end has given up the connection with %s.".formatted(peer()));
    }

    /** Whatever the machine or the peer's values make impossible fails the connection, and not the call that met it. */
    private void attempt(Runnable step) {
        try {
            step.run();
        } catch (SystemCallException refused) {
            end(SystemErrors.explain("connect with " + peer(), refused));
        } catch (RdmaException refused) {
            end(refused);
        } catch (IllegalArgumentException | IllegalStateException refused) {
            end(new RdmaException(
                    RdmaException.Kind.FAILED,
                    "Cannot connect with %s. %s".formatted(peer(), refused.getMessage()),
                    refused));
        }
    }

    private void end(@Nullable RdmaException cause) {
        if (hasEnded()) return;
        failure = cause;
        manager.clearDeadline(this);
        boolean isUnseen = listener != null && listener.unqueue(this);
        leaveBacklog();
        if (handle != null) {
            manager.untrack(handle);
            handle.close();
        }
        handle = null;
        if (queuePair != null) queuePair.stop();
        enter(isEstablished() ? State.DISCONNECTED : State.FAILED);
        if (isUnseen) manager.forget(this);
    }

    private boolean isEstablished() {
        return state == State.ESTABLISHED || state == State.DISCONNECTING;
    }

    private void enter(State next) {
        state = next;
        manager.waits.signal(changes);
        manager.onChanged(this);
    }

    private void leaveBacklog() {
        if (listener != null) listener.onHalfOpenEnded();
        listener = null;
    }

    int compareDeadlines(Connection other) {
        return deadline != other.deadline ? Long.signum(deadline - other.deadline) : Long.compare(serial, other.serial);
    }

    private static byte[] padded(byte[] data, int bytes) {
        return Arrays.copyOf(data, Math.max(data.length, bytes));
    }

    private ConnectionHandle handle() {
        return Objects.requireNonNull(handle);
    }

    private ManagedQueuePair managed() {
        return Objects.requireNonNull(queuePair);
    }

    private String peer() {
        return ConnectionErrors.describe(remote);
    }

    private void checkOpen() {
        if (closed) throw new IllegalStateException("This connection is closed.");
    }

    /** Ends the connection and tells the peer, without waiting for its answer. The queue pair stays open. */
    @Override
    public void close() {
        manager.runLocked(() -> {
            if (closed) return;
            closed = true;
            end(isEstablished() ? null : givenUp());
            if (queuePair != null) queuePair.release();
            manager.forget(this);
        });
    }

    @Override
    public String toString() {
        return "connection with %s (%s)".formatted(peer(), state);
    }
}
