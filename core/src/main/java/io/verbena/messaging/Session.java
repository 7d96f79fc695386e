package io.verbena.messaging;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.KeepAlive;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.provider.spi.FlightEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import java.lang.foreign.MemorySegment;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The life of one connection with one peer: it joins the flows to the connection, and ends exactly once. */
final class Session extends ReadyList.Entry implements FrameChannel.Listener {
    static final CounterSchema<Session> COUNTERS = CounterSchema.<Session>empty()
            .count("messages.accepted", ofOutboxes(it -> it.accepted))
            .count("messages.succeeded", ofOutboxes(it -> it.resolved - it.failed))
            .count("messages.failed", ofOutboxes(it -> it.failed))
            .count("messages.back_pressured", ofOutboxes(it -> it.pushedBack))
            .count("messages.received", ofFlows(it -> it.inbox.delivered))
            .count("bytes.accepted", ofOutboxes(it -> it.bytesAccepted))
            .count("bytes.received", ofFlows(it -> it.inbox.bytesDelivered))
            .level("bytes.held", ofFlows(it -> it.inbox.backlog.memoryBytes()))
            .count("frames.sent", ofFlows(it -> it.frames.framesSent()))
            .count("keep_alives.sent", it -> it.keepAlives);

    final Peer peer;
    final UUID identity;
    /** The outbox of the message flow, which takes sends while the peer is still connecting. */
    final MessageSender outbox;

    boolean isPaused;

    private final EndpointState shared;
    private final SessionTable roster;
    private final long serial;
    private final @Nullable LongConsumer tracer;
    private volatile ConnectionState state = ConnectionState.CONNECTING;
    private volatile @Nullable RdmaException failure;
    private volatile @Nullable ChosenPath path;
    private @Nullable EstablishedConnection established;
    private @Nullable MessageFlow messages;
    /** It is made when either end first uses it. */
    private @Nullable MessageFlow replies;

    private @Nullable CloseHandshake farewell;
    private @Nullable KeepAlive keepAlive;
    private long keepAlives;
    private int pieceLimit;
    private boolean isReceiving;
    private boolean isAnnounced;
    private boolean peerTakesReplyFlow;
    // What each end last said of holding back the other's message flow.
    private boolean isPeerHolding;
    private boolean isHolding;

    Session(EndpointState shared, SessionTable roster, UUID identity, long serial) {
        this.shared = shared;
        this.roster = roster;
        this.identity = identity;
        this.serial = serial;
        this.tracer = tracerOf(shared.contextState.trace, roster.mesh.identity(), identity);
        this.outbox = new MessageSender(shared, this, serial, false, tracer);
        this.peer = new Peer(shared, this);
    }

    private static ToLongFunction<Session> ofOutboxes(ToLongFunction<MessageSender> figure) {
        return it -> figure.applyAsLong(it.outbox) + (it.replies == null ? 0 : figure.applyAsLong(it.replies.outbox));
    }

    private static ToLongFunction<Session> ofFlows(ToLongFunction<MessageFlow> figure) {
        return it -> Stream.of(it.messages, it.replies)
                .filter(Objects::nonNull)
                .mapToLong(figure)
                .sum();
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

    FrameChannel channel() {
        return Objects.requireNonNull(Objects.requireNonNull(established).channel());
    }

    boolean isReceiving() {
        return isReceiving;
    }

    int pieceLimit() {
        return pieceLimit;
    }

    static int pieceLimitOn(Adapter adapter) {
        return adapter.fit(MessagingProtocol.MAX_PIECE_BYTES, Limit.MESSAGE_BYTES);
    }

    void start(EstablishedConnection made) {
        established = made;
        pieceLimit = pieceLimitOn(channel().adapter());
        peerTakesReplyFlow = made.fields().number(MessagingProtocol.TAKES_REPLY_FLOW) != 0;
        path = made.path();
        FlightEvents.connected("messaging", this, path.device(), path.passedOver());
        isReceiving = true;
        if (state == ConnectionState.CONNECTING) state = ConnectionState.CONNECTED;
        messages = new MessageFlow(shared, this, made, outbox, null);
        shared.readyList.add(this);
        channel().setListener(this);
        keepAlive = new KeepAlive(
                shared.loop, shared.contextState.platform.random(), shared.peerTimeout, this::pingIfSilent);
        keepAlive.start();
    }

    private void pingIfSilent() {
        if (channel().takeHeard() || channel().sendRoom() == 0) return;
        keepAlives++;
        channel().ping(FrameWriter.NO_TOKEN);
    }

    private MessageFlow replyFlow() {
        if (replies != null) return replies;
        var replyOutbox = new MessageSender(shared, this, serial, true, tracer);
        replies = new MessageFlow(shared, this, Objects.requireNonNull(established), replyOutbox, messages);
        // A blocking reply must return while earlier messages are held back, so its result does not wait for theirs.
        if (!shared.isBlocking)
            outbox.resultOrder =
                    replyOutbox.resultOrder = new SendResultSequencer(shared.callbacks, peer, outbox, replyOutbox);
        return replies;
    }

    boolean takesReplyFlow(Draft draft) {
        return peerTakesReplyFlow && (draft.flags & MessagingProtocol.REPLY) != 0;
    }

    long trySendReply(Draft draft) {
        if (replies == null) checkAccepting();
        MessageSender replyOutbox = replyFlow().outbox;
        long handle = mayReplyAfter(outbox.accepted) ? replyOutbox.trySend(draft) : replyOutbox.enqueue(draft);
        if (outbox.resultOrder != null && handle != Peer.BACK_PRESSURED) outbox.resultOrder.onReplyAccepted();
        return handle;
    }

    /** A reply passes the messages that were sent before it only while the peer holds those back. */
    boolean mayReplyAfter(long messagesBefore) {
        return outbox.resolved >= messagesBefore || isPeerHolding;
    }

    /** See {@link MessageSender#withdraw}. */
    void withdraw(long handle, RdmaException why) {
        (MessageSender.isOfReplyFlow(handle) ? replyFlow().outbox : outbox).withdraw(handle, why);
    }

    /** Drops the reply that is arriving in the handler's buffer, and runs {@code then} once nothing writes there. */
    void discardReply(UUID id, Runnable then) {
        if (replies != null && replies.inbox.discard(id, then)) return;
        if (messages == null || !messages.inbox.discard(id, then)) then.run();
    }

    /** Not in {@link #start}, which may run outside a poll. */
    private void announce() {
        isAnnounced = true;
        shared.callbacks.call(handler -> handler.onConnected(peer));
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int immediate) {
        MessageFlow main = Objects.requireNonNull(messages);
        FrameWriter writer = main.frames;
        MessageReceiver reader = main.inbox;
        if (!isAnnounced) announce();
        try {
            // The fast path is for a frame that has no notice, on a connection that has one flow.
            boolean isSound = (MessagingProtocol.isPlain(immediate) && replies == null)
                    ? outbox.onImmediate(immediate, writer) && reader.onFrame(memory, offset, length)
                    : take(main, memory, offset, length, immediate);
            if (!isSound) failForProtocol();
        } catch (RdmaException cause) {
            fail(cause);
        }
        if (writer.hasWork() || hasWork(main)) shared.readyList.add(this);
    }

    private void failForProtocol() {
        fail(RdmaException.Kind.FAILED, this + " broke the protocol. Check that both ends run Verbena's messaging.");
    }

    /** Takes in a frame of either flow, and its notice. Returns false if it breaks the protocol. */
    private boolean take(MessageFlow main, MemorySegment memory, long offset, int length, int immediate) {
        int notice = MessagingProtocol.notice(immediate);
        boolean isReplyFlow = MessagingProtocol.isReplyFlow(immediate);
        if (isReplyFlow && !shared.isBlocking && (length > 0 || replies == null)) return false;
        MessageFlow flow = isReplyFlow ? replyFlow() : main;
        boolean isSound = outbox.onImmediate(immediate, main.frames)
                && (replies == null || replies.outbox.onImmediate(immediate, replies.frames))
                && flow.onFrame(memory, offset, length, notice);
        if (notice == MessagingProtocol.HOLDING || notice == MessagingProtocol.RESUMED)
            isPeerHolding = notice == MessagingProtocol.HOLDING;
        if (isSound && notice == MessagingProtocol.CLOSED) end(ConnectionState.CLOSED, closedBy("The peer"));
        return isSound;
    }

    private boolean hasWork(MessageFlow main) {
        return main.hasWork()
                || (replies != null && replies.hasWork())
                || farewell != null
                || (isHolding && !main.inbox.isHolding());
    }

    @Override
    public void onCompleted(int token) {
        MessageFlow main = Objects.requireNonNull(messages);
        if (token == FrameWriter.LAST_FRAME) end(ConnectionState.CLOSED, closedBy("This end"));
        else if (token == FrameWriter.READ) main.inbox.onRead();
        else if (token == FrameWriter.REPLY_FLOW_READ) replyFlow().inbox.onRead();
        if (hasWork(main)) shared.readyList.add(this);
    }

    @Override
    public void onBroken(String reason) {
        fail(
                RdmaException.Kind.DISCONNECTED,
                "Lost %s on %s. %s".formatted(this, path == null ? "?" : path.device(), reason));
    }

    @Override
    protected int process() {
        MessageFlow main = messages;
        if (main == null) return 0;
        if (!isAnnounced) announce();
        if (!isReceiving) return 0;
        long framesBefore = framesSent(main);
        int work = 0;
        try {
            if (replies != null) work = replies.receive();
            work += main.receive();
            if (main.inbox.hasFinished) close();
            if (!isReceiving) return work;
            work += pump();
            if (state == ConnectionState.CONNECTED && takeWritable()) shared.callbacks.onWritable(peer);
            if (farewell != null && farewell.proceed(main, replies)) isReceiving = false;
            flush(main);
            if (shared.isBlocking) tellIfHolding(main);
            if (replies != null) replies.frames.acknowledge();
            main.frames.acknowledge();
        } catch (RdmaException cause) {
            fail(cause);
        }
        return work + (int) (framesSent(main) - framesBefore);
    }

    private long framesSent(MessageFlow main) {
        return main.frames.framesSent() + (replies == null ? 0 : replies.frames.framesSent());
    }

    /** Replies go first, because the flows share a send queue and somebody waits for each reply. */
    private int pump() {
        return (replies == null ? 0 : replies.outbox.pump()) + outbox.pump();
    }

    private void flush(MessageFlow main) {
        if (replies != null) replies.frames.flush();
        main.frames.flush();
    }

    private boolean takeWritable() {
        boolean takesReplies = replies != null && replies.outbox.takeWritable();
        return outbox.takeWritable() || takesReplies;
    }

    private void tellIfHolding(MessageFlow main) {
        if (isHolding == main.inbox.isHolding() || !main.frames.hasRoom()) return;
        isHolding = !isHolding;
        main.frames.notify(isHolding ? MessagingProtocol.HOLDING : MessagingProtocol.RESUMED);
    }

    /** Sends what waits, and calls no handler. */
    void sendQueued() {
        MessageFlow main = messages;
        if (main == null || !isReceiving) return;
        try {
            if (pump() > 0) shared.readyList.add(this);
            flush(main);
        } catch (RdmaException cause) {
            fail(cause);
        }
    }

    private void updateDirectLimits() {
        outbox.updateDirectLimit();
        if (replies != null) replies.outbox.updateDirectLimit();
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
        if (messages != null) messages.inbox.updateDirectLimit();
    }

    void resume() {
        isPaused = false;
        if (messages != null) messages.inbox.updateDirectLimit();
        shared.readyList.add(this);
    }

    void close() {
        if (farewell != null || state.hasEnded()) return;
        if (messages == null && outbox.isSettled()) {
            end(ConnectionState.CLOSED, closedBy("This end"));
            return;
        }
        state = ConnectionState.CLOSING;
        updateDirectLimits();
        farewell = new CloseHandshake(shared, this);
        shared.readyList.add(this);
    }

    /** Changes whenever a close comes nearer. What the peer sends counts only once it has taken all of this end's. */
    long progress() {
        if (messages == null) return 0;
        long sent = outbox.acknowledged() + (replies == null ? 0 : replies.outbox.acknowledged());
        return isSettled() ? sent + messages.frames.consumed + (replies == null ? 0 : replies.frames.consumed) : sent;
    }

    /** Whether every send has its result. */
    boolean isSettled() {
        return outbox.isSettled() && (replies == null || replies.outbox.isSettled());
    }

    RdmaException closedBy(String who) {
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED,
                "%s closed the connection to %s before the message was acknowledged.".formatted(who, this));
    }

    void fail(RdmaException.Kind kind, String message) {
        fail(new RdmaException(kind, message));
    }

    /** A peer that goes while both ends have nothing left to say has done no harm. */
    void fail(RdmaException cause) {
        boolean isHarmless = farewell != null && farewell.isSaid();
        end(isHarmless ? ConnectionState.CLOSED : ConnectionState.FAILED, cause);
    }

    /** Sends that have no result fail with {@code cause}, in a later poll, when their memory is safe. */
    void end(ConnectionState last, RdmaException cause) {
        if (state.hasEnded()) return;
        if (last == ConnectionState.FAILED) {
            failure = cause;
            FlightEvents.failed("messaging", this, cause);
        }
        state = last;
        isReceiving = false;
        updateDirectLimits();
        if (farewell != null) farewell.stop();
        if (keepAlive != null) keepAlive.stop();
        roster.onEnding(this, () -> finish(cause));
        if (messages != null) channel().close(() -> roster.finish(this));
        else shared.loop.newTimer(() -> roster.finish(this)).start(0);
    }

    private void finish(RdmaException cause) {
        if (messages != null && !isAnnounced) announce();
        if (messages == null) outbox.failAll(cause);
        else messages.release(cause);
        if (replies != null) replies.release(cause);
        roster.traffic.remove(this);
        shared.callbacks.call(handler -> handler.onDisconnected(peer));
    }

    @Override
    public String toString() {
        return PeerAddress.nameOf(identity);
    }
}
