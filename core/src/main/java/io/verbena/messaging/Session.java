package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.RingFrameChannel;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.ConnectionId;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeStateMachine;
import io.verbena.internal.connection.KeepAlive;
import io.verbena.internal.connection.LivenessSocket;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The state machine of one connection, behind a {@link Peer}. It dispatches the channel's frames to the flows, and ends
 * exactly once.
 */
final class Session extends ReadyList.Entry implements FrameChannel.Listener {
    // Messaging's fields in the handshake's offer and answer. Each describes the end that sends it.
    static final int FIELD_MAX_MESSAGE_BYTES = HandshakeStateMachine.FIRST_TRANSPORT_FIELD;
    static final int FIELD_MAX_CHUNK_BYTES = HandshakeStateMachine.FIRST_TRANSPORT_FIELD + 1;
    static final int FIELD_TAKES_REPLY_FLOW = HandshakeStateMachine.FIRST_TRANSPORT_FIELD + 2;
    static final int FIELD_TAKES_WINDOWS = HandshakeStateMachine.FIRST_TRANSPORT_FIELD + 3;

    final Peer peer;
    final ConnectionId id;
    /** The sender of the message flow. It exists before the flow does, to queue sends while the peer is connecting. */
    final MessageSender sender;

    @Nullable
    MessageFlow messages;

    /** The reply flow is created when either end first uses it. */
    @Nullable
    MessageFlow replies;

    long keepAlives;
    boolean isPaused;

    /** Whether records are still consumed: from {@link #start} until this end has sent CLOSED or has ended. */
    boolean isReceiving;

    private final EndpointState shared;
    private final SessionTable sessionTable;
    private final long serial;
    private final @Nullable LongConsumer tracer;
    private volatile ConnectionState state = ConnectionState.CONNECTING;
    private volatile @Nullable RdmaException failure;
    private volatile @Nullable ChosenPath path;
    private volatile @Nullable InetAddress remoteHost;
    private @Nullable EstablishedConnection established;
    private @Nullable FrameChannel channel;

    /** The message flow's receiver, or null while a frame may leave the session more to do than that flow's work. */
    private @Nullable MessageReceiver fastPathReceiver;

    private @Nullable CloseHandshake closeHandshake;
    private @Nullable KeepAlive keepAlive;
    private @Nullable LivenessSocket livenessSocket;
    private boolean hasReportedConnected;
    private boolean peerTakesReplyFlow;
    // What each end has last reported about holding back the other end's message flow.
    private boolean isPeerHoldingBack;
    private boolean isHoldingBack;

    Session(EndpointState shared, SessionTable sessionTable, ConnectionId id, long serial) {
        this.shared = shared;
        this.sessionTable = sessionTable;
        this.id = id;
        this.serial = serial;
        this.tracer = tracerOf(shared.contextState.trace, sessionTable.connector.identity(), id.peer());
        this.sender = new MessageSender(shared, this, serial, false, tracer);
        this.peer = new Peer(shared, this);
    }

    private static @Nullable LongConsumer tracerOf(@Nullable WireTrace trace, UUID from, UUID to) {
        if (trace == null) return null;
        String self = '"' + PeerAddress.shortened(from) + '"';
        String node = '"' + PeerAddress.shortened(to) + '"';
        return bytes -> trace.record("message", self, node, bytes);
    }

    ConnectionState state() {
        return state;
    }

    @Nullable
    RdmaException failure() {
        return failure;
    }

    @Nullable
    ChosenPath path() {
        return path;
    }

    @Nullable
    InetAddress remoteHost() {
        return remoteHost;
    }

    FrameChannel channel() {
        return Objects.requireNonNull(channel);
    }

    /** Returns the channel if both ends expose their chunks through {@link ChunkWindows}, and otherwise null. */
    @Nullable
    VerbsFrameChannel channelWithWindows() {
        EstablishedConnection connection = Objects.requireNonNull(established);
        boolean usesWindows = connection.fields().number(FIELD_TAKES_WINDOWS) != 0
                && ChunkWindows.areUsableOn(channel().adapter());
        return usesWindows ? connection.channel() : null;
    }

    /** See {@link FrameChannel#expectAcknowledgement}. */
    void expectAcknowledgement() {
        if (channel != null) channel.expectAcknowledgement();
    }

    void start(EstablishedConnection connection) {
        established = connection;
        channel = Objects.requireNonNull(connection.channel()).forFrames(RingFrameChannel.MIN_CAPACITY);
        peerTakesReplyFlow = connection.fields().number(FIELD_TAKES_REPLY_FLOW) != 0;
        remoteHost = connection.remoteHost();
        path = connection.path();
        FlightRecorderEvents.connected("messaging", this, path.device(), path.passedOver());
        shared.contextState.adapters.unusedNics.onPathChosen(path.device(), path.passedOver());
        isReceiving = true;
        if (state == ConnectionState.CONNECTING) state = ConnectionState.CONNECTED;
        messages = new MessageFlow(shared, this, connection, sender, null);
        shared.readyList.add(this);
        channel().setListener(this);
        keepAlive = new KeepAlive(
                shared.loop, shared.contextState.platform.random(), shared.peerTimeout, this::pingIfSilent);
        keepAlive.start();
        if (connection.socket() != null && sessionTable.keepsSocketOf(connection))
            livenessSocket = new LivenessSocket(shared.loop, connection.socket(), this::onPeerGone);
    }

    /** The peer's last frames may have come just before, and may close the connection gracefully. */
    private void onPeerGone() {
        channel().deliverArrived();
        onBroken("It has exited, or has aborted the connection.");
    }

    private void pingIfSilent() {
        if (channel().takeHeard() || channel().sendRoom() == 0) return;
        keepAlives++;
        channel().ping(FrameWriter.NO_TOKEN);
    }

    private MessageFlow replyFlow() {
        if (replies != null) return replies;
        var replySender = new MessageSender(shared, this, serial, true, tracer);
        replies = new MessageFlow(shared, this, Objects.requireNonNull(established), replySender, messages);
        fastPathReceiver = null;
        // A blocking reply must return while earlier messages are held back, so its result does not wait for theirs.
        if (!shared.isBlocking) {
            sender.resultSequencer = new SendResultSequencer(shared.callbacks, peer, sender, replySender);
            replySender.resultSequencer = sender.resultSequencer;
        }
        return replies;
    }

    boolean takesReplyFlow(Draft draft) {
        return peerTakesReplyFlow && (draft.flags & RecordFormat.REPLY) != 0;
    }

    long trySendReply(Draft draft) {
        if (replies == null) checkAccepting();
        MessageSender replySender = replyFlow().sender;
        long handle = mayReplyAfter(sender.accepted) ? replySender.trySend(draft) : replySender.enqueue(draft);
        if (sender.resultSequencer != null && handle != Peer.BACK_PRESSURED) sender.resultSequencer.onReplyAccepted();
        return handle;
    }

    /** A reply overtakes earlier messages only while the peer holds those messages back. */
    boolean mayReplyAfter(long messagesBefore) {
        return sender.completed >= messagesBefore || isPeerHoldingBack;
    }

    /** See {@link MessageSender#withdraw}. */
    void withdraw(long handle, RdmaException why) {
        (MessageSender.isOfReplyFlow(handle) ? replyFlow().sender : sender).withdraw(handle, why);
    }

    /** Tells the peer that nobody waits for the reply to a request that it has. The notice passes held-back messages. */
    void cancelRequest(UUID request) {
        if (state == ConnectionState.CONNECTED)
            (peerTakesReplyFlow ? replyFlow().sender : sender).cancelRequest(request);
    }

    /** Drops a notice that has not left yet, because a new request with the same id would be taken for cancelled. */
    void forgetCancellation(UUID request) {
        sender.forgetCancellation(request);
        if (replies != null) replies.sender.forgetCancellation(request);
    }

    /** Drops the reply that is arriving in the handler's buffer, and runs {@code then} once nothing writes there. */
    void discardReply(UUID request, Runnable then) {
        if (replies != null && replies.receiver.discard(request, then)) return;
        if (messages == null || !messages.receiver.discard(request, then)) then.run();
    }

    /** {@link #start} cannot do this, because it may run outside a poll, where no handler may be called. */
    private void reportConnected() {
        hasReportedConnected = true;
        shared.callbacks.call(handler -> handler.onConnected(peer));
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int tag) {
        MessageSender mainSender = sender;
        MessageReceiver receiver = fastPathReceiver;
        if (receiver == null || !FrameTag.isPlain(tag)) {
            onSlowPathFrame(memory, offset, length, tag);
            return;
        }
        try {
            if (!mainSender.onTag(tag) || !receiver.onFrame(memory, offset, length)) failForProtocol();
        } catch (RdmaException cause) {
            fail(cause);
        }
        mainSender.tryAcknowledge();
        if (mainSender.hasWork() || receiver.hasDeferred() || fastPathReceiver == null) shared.readyList.add(this);
    }

    private void onSlowPathFrame(MemorySegment memory, long offset, int length, int tag) {
        MessageFlow main = Objects.requireNonNull(messages);
        if (!hasReportedConnected) reportConnected();
        try {
            if (!dispatch(main, memory, offset, length, tag)) failForProtocol();
        } catch (RdmaException cause) {
            fail(cause);
        }
        if (isReceiving) (FrameTag.isReplyFlow(tag) && replies != null ? replies.sender : sender).tryAcknowledge();
        updateFastPathReceiver();
        if (hasWork(main)) shared.readyList.add(this);
    }

    private void updateFastPathReceiver() {
        MessageFlow main = messages;
        boolean isPlain = hasReportedConnected && replies == null && closeHandshake == null && !isHoldingBack;
        MessageReceiver receiver = main != null && isPlain && !main.isWindowRequested() ? main.receiver : null;
        if (receiver != null || fastPathReceiver != null) fastPathReceiver = receiver;
    }

    private void failForProtocol() {
        fail(RdmaException.Kind.FAILED, this + " broke the protocol. Check that both ends run Verbena's messaging.");
    }

    /** Handles a frame of either flow, and its control code. Returns false on a protocol error. */
    private boolean dispatch(MessageFlow main, MemorySegment memory, long offset, int length, int tag) {
        int control = FrameTag.control(tag);
        boolean isReplyFlow = FrameTag.isReplyFlow(tag);
        if (isReplyFlow && !shared.isBlocking && (length > 0 || replies == null)) return false;
        MessageFlow flow = isReplyFlow ? replyFlow() : main;
        boolean isValid = sender.onTag(tag)
                && (replies == null || replies.sender.onTag(tag))
                && flow.onFrame(memory, offset, length, control);
        if (control == FrameTag.HOLDING_BACK || control == FrameTag.RESUMED)
            isPeerHoldingBack = control == FrameTag.HOLDING_BACK;
        if (isValid && control == FrameTag.CLOSED) end(ConnectionState.CLOSED, closedBy("The peer"));
        return isValid;
    }

    private boolean hasWork(MessageFlow main) {
        return main.hasWork()
                || (replies != null && replies.hasWork())
                || closeHandshake != null
                || (isHoldingBack && !main.receiver.isHoldingBack());
    }

    @Override
    public void onCompleted(int token) {
        MessageFlow main = Objects.requireNonNull(messages);
        if (token == FrameWriter.LAST_FRAME) closeNow();
        else if (token == FrameWriter.READ) main.receiver.onRead();
        else if (token == FrameWriter.REPLY_FLOW_READ) replyFlow().receiver.onRead();
        if (hasWork(main)) shared.readyList.add(this);
    }

    @Override
    public void onRoom() {
        onCompleted(FrameWriter.NO_TOKEN);
    }

    @Override
    public void onBroken(String reason) {
        fail(
                RdmaException.Kind.DISCONNECTED,
                "Lost %s on %s. %s".formatted(this, path == null ? "?" : path.device(), reason));
    }

    @Override
    protected int process() {
        sender.dropClaim();
        MessageFlow main = messages;
        if (main == null) return 0;
        if (!hasReportedConnected) reportConnected();
        if (!isReceiving) return 0;
        long framesBefore = framesSent(main);
        int work = 0;
        try {
            if (replies != null) work = replies.receive();
            work += main.receive();
            if (main.receiver.hasPeerFinished) close();
            if (!isReceiving) return work;
            work += issueQueued();
            if (state == ConnectionState.CONNECTED && takeWritable()) shared.callbacks.onWritable(peer);
            if (closeHandshake != null && closeHandshake.advance(main, replies)) isReceiving = false;
            flush(main);
            if (shared.isBlocking) reportHoldingBack(main);
            if (replies != null) replies.sender.acknowledge();
            main.sender.acknowledge();
        } catch (RdmaException cause) {
            fail(cause);
        }
        return work + (int) (framesSent(main) - framesBefore);
    }

    private long framesSent(MessageFlow main) {
        return main.sender.framesSent() + (replies == null ? 0 : replies.sender.framesSent());
    }

    /** Replies go first, because the flows share a send queue and a caller waits for each reply. */
    private int issueQueued() {
        return (replies == null ? 0 : replies.sender.issueQueued()) + sender.issueQueued();
    }

    private void flush(MessageFlow main) {
        if (replies != null) replies.sender.flush();
        main.sender.flush();
    }

    private boolean takeWritable() {
        boolean takesReplies = replies != null && replies.sender.takeWritable();
        return sender.takeWritable() || takesReplies;
    }

    private void reportHoldingBack(MessageFlow main) {
        if (isHoldingBack == main.receiver.isHoldingBack() || !sender.makeRoomForControl()) return;
        fastPathReceiver = null;
        isHoldingBack = !isHoldingBack;
        main.sender.sendControl(isHoldingBack ? FrameTag.HOLDING_BACK : FrameTag.RESUMED);
    }

    /** Sends queued and batched messages. It calls no handler, so it may run outside a poll. */
    void sendQueued() {
        sender.dropClaim();
        MessageFlow main = messages;
        if (main == null || !isReceiving) return;
        try {
            if (issueQueued() > 0) shared.readyList.add(this);
            flush(main);
        } catch (RdmaException cause) {
            fail(cause);
        }
    }

    private void updateFastPaths() {
        sender.dropClaim();
        sender.updateFastPath();
        if (replies != null) replies.sender.updateFastPath();
    }

    void checkAccepting() {
        if (state == ConnectionState.CONNECTING || state == ConnectionState.CONNECTED) return;
        RdmaException cause = failure;
        throw cause != null
                ? new RdmaException(cause.kind(), cause.getMessage(), cause)
                : new RdmaException(
                        RdmaException.Kind.DISCONNECTED,
                        "The connection to %s is %s. Connect again."
                                .formatted(this, state.name().toLowerCase(Locale.ROOT)));
    }

    void pause() {
        isPaused = true;
        if (messages != null) messages.receiver.updateFastPath();
    }

    void resume() {
        isPaused = false;
        if (messages != null) messages.receiver.updateFastPath();
        shared.readyList.add(this);
    }

    void close() {
        if (closeHandshake != null || state.hasEnded()) return;
        if (messages == null && sender.isDrained()) {
            closeNow();
            return;
        }
        state = ConnectionState.CLOSING;
        updateFastPaths();
        closeHandshake = new CloseHandshake(shared, this);
        fastPathReceiver = null;
        shared.readyList.add(this);
    }

    /**
     * Returns a number that changes whenever a close makes progress. The peer's records count only once this end's
     * sends have their results, so that a peer that only sends cannot prolong the close.
     */
    long progress() {
        if (messages == null) return 0;
        long sent = sender.acknowledged + (replies == null ? 0 : replies.sender.acknowledged);
        return isDrained() ? sent + messages.sender.consumed + (replies == null ? 0 : replies.sender.consumed) : sent;
    }

    /** Returns whether every send has its result. */
    boolean isDrained() {
        return sender.isDrained() && (replies == null || replies.sender.isDrained());
    }

    void closeNow() {
        end(ConnectionState.CLOSED, closedBy("This end"));
    }

    private RdmaException closedBy(String who) {
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED,
                "%s closed the connection to %s before the message was acknowledged.".formatted(who, this));
    }

    void fail(RdmaException.Kind kind, String message) {
        fail(new RdmaException(kind, message));
    }

    /** Once this end has sent CLOSED no message can be lost, so a failure then counts as a clean close. */
    void fail(RdmaException cause) {
        boolean isHarmless = closeHandshake != null && closeHandshake.hasSentClosed();
        end(isHarmless ? ConnectionState.CLOSED : ConnectionState.FAILED, cause);
    }

    /** Sends that have no result fail with {@code cause} in a later poll, when the peer can no longer read them. */
    void end(ConnectionState finalState, RdmaException cause) {
        if (state.hasEnded()) return;
        if (finalState == ConnectionState.FAILED) {
            failure = cause;
            FlightRecorderEvents.failed("messaging", this, cause);
        }
        state = finalState;
        isReceiving = false;
        updateFastPaths();
        if (closeHandshake != null) closeHandshake.stop();
        if (keepAlive != null) keepAlive.stop();
        if (livenessSocket != null) livenessSocket.close();
        sessionTable.onEnding(this, cause);
        if (messages != null) channel().close(() -> sessionTable.finish(this));
        else shared.loop.newTimer(() -> sessionTable.finish(this)).start(0);
    }

    /** Frees the flows' memory and makes the last handler calls, once the channel has closed. */
    void finish(RdmaException cause) {
        if (messages != null && !hasReportedConnected) reportConnected();
        if (messages == null) sender.failAll(cause);
        else messages.release(cause);
        if (replies != null) replies.release(cause);
        sessionTable.traffic.remove(this);
        shared.callbacks.call(handler -> handler.onDisconnected(peer));
    }

    @Override
    public String toString() {
        return PeerAddress.nameOf(id.peer());
    }
}
