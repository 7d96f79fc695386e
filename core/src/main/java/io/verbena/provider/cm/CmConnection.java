package io.verbena.provider.cm;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.ListenerHandle;
import io.verbena.provider.spi.RejectReasons;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The state machine of one end of a connection. It repeats its last REQ, REP or DREQ until the peer answers, or time runs out. */
public final class CmConnection {
    private enum State {
        REQ_SENT,
        REQ_RECEIVED,
        REP_SENT,
        REP_RECEIVED,
        ESTABLISHED,
        DREQ_SENT,
        ENDED
    }

    private static final long FIRST_REPEAT_NANOS = MILLISECONDS.toNanos(100);
    private static final long MAX_REPEAT_NANOS = MILLISECONDS.toNanos(500);
    private static final byte[] NO_DATA = {};

    /** Hears of a connection's events, under whatever lock guards the agent. */
    public interface Observer {
        void onEvent(CmConnection connection, Function<ConnectionHandle, ConnectionEvent> event);
    }

    final CmLink link;
    /** This end's communication ID. It changes when a caller begins again. */
    int id;
    /** When {@link #onTimer} is due. Only {@link CmTimers} changes it. */
    long dueAt;
    /** The peer's REQ or REP. */
    @Nullable
    CmMessage theirs;
    /** The listener in whose backlog this connection has a place. */
    @Nullable
    CmListener listener;

    private final CmAgent agent;
    private final Observer observer;
    private final InetSocketAddress local;
    private final InetSocketAddress remote;
    private final int psn;
    private State state;
    /** The REQ, of either end. */
    private CmMessage request;

    private CmMessage repeated;
    private @Nullable ConnectionParameters own;
    private long deadline;
    private long repeatNanos;
    private boolean hasMetStaleConnection;

    /** Creates a caller's end, which then has to {@link #connect}. */
    CmConnection(
            CmAgent agent,
            CmLink link,
            InetSocketAddress local,
            InetSocketAddress remote,
            ConnectionParameters own,
            Observer observer) {
        this(agent, link, local, remote, CmMessage.of(CmType.REQ, 0, 0, 0), observer);
        this.own = own;
        this.state = State.REQ_SENT;
    }

    /** Creates a listener's end, which then has to {@link #announce} itself. */
    CmConnection(CmAgent agent, CmLink link, CmMessage request, CmListener listener) {
        this(agent, link, request.receiverAddress(), request.senderAddress(), request, listener.observer);
        this.theirs = request;
        this.listener = listener;
    }

    private CmConnection(
            CmAgent agent,
            CmLink link,
            InetSocketAddress local,
            InetSocketAddress remote,
            CmMessage request,
            Observer observer) {
        this.agent = agent;
        this.link = link;
        this.local = local;
        this.remote = remote;
        this.request = this.repeated = request;
        this.observer = observer;
        this.psn = agent.random.nextInt(1 << 24);
        this.state = State.REQ_RECEIVED;
    }

    public InetSocketAddress localAddress() {
        return local;
    }

    public InetSocketAddress remoteAddress() {
        return remote;
    }

    void connect(long now) {
        deadline = now + own().timeoutNanos();
        sendRequest(own().mtu(), now);
    }

    /** Each attempt has a new ID, so that a late answer to an earlier attempt finds no connection. */
    private void sendRequest(Mtu mtu, long now) {
        agent.assignId(this);
        request = CmMessage.of(CmType.REQ, agent.random.nextLong(), id, 0)
                .proposing(agent.guid, psn, mtu, own())
                .between(agent.gidEntry().gid(), local, link.gid(), remote);
        sendUntilAnswered(request, State.REQ_SENT, now);
    }

    void announce(ListenerHandle handle, long now) {
        deadline = now + ConnectionParameters.ANSWER_NANOS;
        if (!link.isReliable()) agent.timers.set(this, deadline);
        observer.onEvent(this, it -> new ConnectionEvent.Requested(it, handle, request.proposal()));
    }

    /** Returns the attributes for a step towards RTS, apart from the read depths and the RNR timer. */
    public QueuePairAttributes attributesFor(QueuePairState target) {
        CmMessage peer = Objects.requireNonNull(theirs);
        QueuePairAttributes.Builder attributes = QueuePairAttributes.builder();
        if (target == QueuePairState.RTR) {
            attributes
                    .route(request.route()
                            .sourceGidIndex(agent.gidEntry().index())
                            .destinationGid(link.gid())
                            .destinationLid(link.lid())
                            .build())
                    .pathMtu(Objects.requireNonNull(request.mtu()))
                    .destinationQueuePair(peer.queuePair())
                    .receivePsn(psn);
        } else if (target == QueuePairState.RTS) {
            attributes
                    .sendPsn(peer.psn())
                    .timeout(request.ackTimeout())
                    .retryCount(request.retryCount())
                    .rnrRetryCount(peer.rnrRetryCount());
        }
        return attributes.build();
    }

    public void accept(ConnectionParameters parameters, long now) {
        if (state != State.REQ_RECEIVED) return;
        own = parameters;
        deadline = now + parameters.timeoutNanos();
        agent.awaitingData.put(parameters.queuePair(), this);
        sendUntilAnswered(message(CmType.REP).accepting(agent.guid, psn, parameters), State.REP_SENT, now);
    }

    public void reject(byte[] privateData) {
        if (state == State.REQ_RECEIVED) rejectAndEnd(RejectReasons.BY_PROGRAM, privateData);
    }

    public void establish() {
        if (state == State.REP_SENT) onConfirmed();
        if (state != State.REP_RECEIVED) return;
        state = State.ESTABLISHED;
        send(message(CmType.RTU));
    }

    public void disconnect(long now) {
        if (state != State.ESTABLISHED) return;
        deadline = now + ConnectionParameters.DISCONNECT_NANOS;
        CmMessage message = CmMessage.of(CmType.DREQ, agent.random.nextLong(), id, peerId());
        sendUntilAnswered(message.disconnecting(Objects.requireNonNull(theirs).queuePair()), State.DREQ_SENT, now);
    }

    /** A DREQ goes on being repeated after this call, unless the link itself tells the peer of the end. */
    public void close(long now) {
        leaveBacklog();
        switch (state) {
            case REQ_SENT -> rejectAndEnd(RejectReasons.TIMEOUT, NO_DATA);
            case REQ_RECEIVED, REP_SENT, REP_RECEIVED -> rejectAndEnd(RejectReasons.BY_PROGRAM, NO_DATA);
            case ESTABLISHED -> disconnect(now);
            case DREQ_SENT, ENDED -> {}
        }
        if (link.isReliable()) end(null);
    }

    void onMessage(CmMessage message, long now) {
        switch (message.type()) {
            case REQ -> onRepeatedRequest();
            case REP -> onReply(message);
            case RTU -> onConfirmed();
            case REJ -> onRejection(message, now);
            case DREQ -> onDisconnectRequest(message);
            case DREP -> {
                if (state == State.DREQ_SENT) onPeerGone();
            }
            case MRA -> {} // The deadline is the user's, and no peer prolongs it.
        }
    }

    private void onRepeatedRequest() {
        if (state == State.REQ_RECEIVED) send(message(CmType.MRA).askingForTime(CmMessage.ABOUT_REQ));
        else if (state == State.REP_SENT) send(repeated);
    }

    private void onReply(CmMessage reply) {
        if (state == State.REQ_SENT) {
            theirs = reply;
            state = State.REP_RECEIVED;
            agent.timers.clear(this);
            agent.indexByPeer(this);
            observer.onEvent(this, it -> new ConnectionEvent.Accepted(it, reply.proposal()));
        } else if (state == State.REP_RECEIVED) {
            send(message(CmType.MRA).askingForTime(CmMessage.ABOUT_REP));
        } else if (state == State.ESTABLISHED && theirs != null && theirs.type() == CmType.REP) {
            send(message(CmType.RTU));
        }
    }

    /** The RTU has come, or something that the caller sends only after the RTU. */
    void onConfirmed() {
        if (state != State.REP_SENT) return;
        state = State.ESTABLISHED;
        agent.timers.clear(this);
        agent.awaitingData.remove(own().queuePair(), this);
        leaveBacklog();
        observer.onEvent(this, it -> new ConnectionEvent.Established(it, NO_DATA));
    }

    private void onRejection(CmMessage rejection, long now) {
        int reason = rejection.reason();
        Mtu mtu = Objects.requireNonNull(request.mtu());
        if (state == State.REQ_SENT && reason == RejectReasons.MTU && mtu != Mtu.MTU_256) {
            sendRequest(Mtu.of(mtu.bytes() / 2), now);
        } else if (state == State.REQ_SENT
                && reason == RejectReasons.STALE_CONNECTION
                && !hasMetStaleConnection
                && !link.isReliable()) {
            // The listener has dropped its old connection to this queue pair by now.
            hasMetStaleConnection = true;
            sendRequest(mtu, now);
        } else if (state == State.ESTABLISHED || state == State.DREQ_SENT) {
            onPeerGone();
        } else {
            end(null);
            observer.onEvent(this, it -> new ConnectionEvent.Rejected(it, reason, rejection.rejectionData()));
        }
    }

    private void onDisconnectRequest(CmMessage message) {
        if (own == null || theirs == null || message.queuePair() != own.queuePair()) return;
        onConfirmed();
        send(CmMessage.of(CmType.DREP, message.transaction(), id, peerId()));
        onPeerGone();
    }

    /** Ends the connection without a word, because the peer no longer has it. */
    public void onPeerGone() {
        if (state == State.ENDED) return;
        end(null);
        observer.onEvent(this, ConnectionEvent.Disconnected::new);
    }

    void onTimer(long now) {
        if (now - deadline < 0) {
            agent.counters.repeats.incrementAndGet();
            repeatNanos = Math.min(2 * repeatNanos, MAX_REPEAT_NANOS);
            sendAndWait(now);
        } else if (state == State.DREQ_SENT) {
            onPeerGone();
        } else {
            // A Linux caller finds its connection for a timeout only once it has had a REP.
            if (state == State.REQ_RECEIVED) reject("the listener has not answered in time".getBytes(US_ASCII));
            else rejectAndEnd(RejectReasons.TIMEOUT, NO_DATA);
            observer.onEvent(this, ConnectionEvent.TimedOut::new);
        }
    }

    private void sendUntilAnswered(CmMessage message, State waiting, long now) {
        state = waiting;
        repeated = message;
        repeatNanos = FIRST_REPEAT_NANOS;
        sendAndWait(now);
    }

    private void sendAndWait(long now) {
        if (!link.isReliable()) agent.timers.set(this, now + Math.min(repeatNanos, deadline - now));
        send(repeated);
    }

    private void rejectAndEnd(int reason, byte[] privateData) {
        int about = state == State.REQ_RECEIVED
                ? CmMessage.ABOUT_REQ
                : state == State.REP_RECEIVED ? CmMessage.ABOUT_REP : CmMessage.ABOUT_OTHER;
        CmMessage rejection = message(CmType.REJ).rejecting(about, reason, agent.guid, privateData);
        send(rejection);
        end(rejection);
    }

    private void end(@Nullable CmMessage rejection) {
        if (state == State.ENDED) return;
        state = State.ENDED;
        if (own != null) agent.awaitingData.remove(own.queuePair(), this);
        agent.forget(this, rejection);
        link.release();
    }

    /** A connection that has failed keeps its place until it is closed, which bounds the events that wait for the program. */
    private void leaveBacklog() {
        if (listener != null) listener.halfOpen--;
        listener = null;
    }

    /** Returns whether the message is from the connection that the peer has at the other end. */
    boolean isFromPeer(CmLink source, CmMessage message) {
        boolean mayLackId = theirs == null || (message.type() == CmType.REJ && message.senderId() == 0);
        return link.equals(source) && (mayLackId || message.senderId() == peerId());
    }

    private int peerId() {
        return theirs == null ? 0 : theirs.senderId();
    }

    private CmMessage message(CmType type) {
        return CmMessage.of(type, request.transaction(), id, peerId());
    }

    private void send(CmMessage message) {
        link.send(message.bytes());
    }

    private ConnectionParameters own() {
        return Objects.requireNonNull(own);
    }
}
