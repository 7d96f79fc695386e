package io.verbena.messaging;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.mesh.Address;
import io.verbena.mesh.Connection;
import io.verbena.mesh.Dock;
import io.verbena.mesh.Established;
import io.verbena.site.Sheet;
import io.verbena.site.Trace;
import io.verbena.spi.FlightEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import java.lang.foreign.MemorySegment;
import java.util.Locale;
import java.util.Objects;
import java.util.UUID;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The life of one connection with one peer: it joins the two halves to the connection, and ends exactly once. */
final class Session implements Connection.Listener {
    static final Sheet<Session> COUNTERS = Sheet.<Session>empty()
            .count("messages.accepted", it -> it.outbox.accepted)
            .count("messages.succeeded", it -> it.outbox.resolved - it.outbox.failed)
            .count("messages.failed", it -> it.outbox.failed)
            .count("messages.back_pressured", it -> it.outbox.pushedBack)
            .count("messages.received", it -> it.inbox == null ? 0 : it.inbox.delivered)
            .count("bytes.accepted", it -> it.outbox.bytesAccepted)
            .count("bytes.received", it -> it.inbox == null ? 0 : it.inbox.bytesDelivered)
            .count("frames.sent", it -> it.frames == null ? 0 : it.frames.framesSent())
            .count("keep_alives.sent", it -> it.frames == null ? 0 : it.frames.connection.keepAlives());

    final Peer peer;
    final UUID identity;
    final Outbox outbox;
    // The agenda's own.
    boolean isDue;
    boolean isStarved;

    boolean isPaused;

    private final Hub hub;
    private final Roster roster;
    private volatile ConnectionState state = ConnectionState.CONNECTING;
    private volatile @Nullable RdmaException failure;
    private volatile @Nullable ChosenPath path;
    private @Nullable Frames frames;
    private @Nullable Inbox inbox;
    private @Nullable Farewell farewell;
    private int pieceLimit;
    private boolean isReceiving;
    private boolean isAnnounced;

    Session(Hub hub, Roster roster, UUID identity, long serial) {
        this.hub = hub;
        this.roster = roster;
        this.identity = identity;
        this.outbox = new Outbox(hub, this, serial, tracerOf(hub.site.trace, roster.mesh.self.identity, identity));
        this.peer = new Peer(hub, this);
    }

    private static @Nullable LongConsumer tracerOf(@Nullable Trace trace, UUID from, UUID to) {
        if (trace == null) return null;
        String self = '"' + Address.shortened(from) + '"';
        String node = '"' + Address.shortened(to) + '"';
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

    Connection connection() {
        return Objects.requireNonNull(frames).connection;
    }

    boolean isReceiving() {
        return isReceiving;
    }

    int pieceLimit() {
        return pieceLimit;
    }

    static int pieceLimitOn(Dock dock) {
        return dock.adapter.fit(Wire.MOST_PIECE_BYTES, Limit.MESSAGE_BYTES);
    }

    void start(Established established) {
        frames = new Frames(hub, this, established.connection());
        inbox = new Inbox(hub, this, frames, established.serial());
        pieceLimit = pieceLimitOn(established.connection().dock);
        path = established.path();
        FlightEvents.connected("messaging", this, path.device(), path.passedOver());
        isReceiving = true;
        if (state == ConnectionState.CONNECTING) state = ConnectionState.CONNECTED;
        outbox.start(frames, established.terms());
        hub.agenda.add(this);
    }

    /** Not in {@link #start}, which may run outside a poll. */
    private void announce() {
        isAnnounced = true;
        hub.callbacks.call(handler -> handler.onConnected(peer));
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int immediate) {
        Frames writer = Objects.requireNonNull(frames);
        Inbox reader = Objects.requireNonNull(inbox);
        if (!isAnnounced) announce();
        if (!outbox.onImmediate(immediate, writer) || !reader.onFrame(memory, offset, length)) {
            fail(
                    RdmaException.Kind.FAILED,
                    this + " broke the protocol. Check that both ends run Verbena's messaging.");
        } else if (Wire.notice(immediate) == Wire.CLOSED) {
            end(ConnectionState.CLOSED, closedBy("The peer"));
        } else if (hasWork(writer, reader)) {
            hub.agenda.add(this);
        }
    }

    private boolean hasWork(Frames writer, Inbox reader) {
        return writer.hasWork() || reader.hasBacklog() || outbox.hasQueued() || farewell != null;
    }

    @Override
    public void onCompleted(int token) {
        Frames writer = Objects.requireNonNull(frames);
        Inbox reader = Objects.requireNonNull(inbox);
        if (token == Frames.SENT) writer.onSent();
        else if (token == Frames.READ) reader.onRead();
        else if (token == Frames.FAREWELL) end(ConnectionState.CLOSED, closedBy("This end"));
        if (hasWork(writer, reader)) hub.agenda.add(this);
    }

    @Override
    public void onBroken(String reason) {
        fail(
                RdmaException.Kind.DISCONNECTED,
                "Lost %s on %s. %s".formatted(this, path == null ? "?" : path.device(), reason));
    }

    /** Its turn in a poll. Returns the work done. */
    int attend() {
        Frames writer = frames;
        Inbox reader = inbox;
        if (writer == null || reader == null) return 0;
        if (!isAnnounced) announce();
        if (!isReceiving) return 0;
        long framesBefore = writer.framesSent();
        int work = 0;
        try {
            if (reader.hasBacklog()) work = reader.advance();
            if (reader.hasFinished) close();
            if (!isReceiving) return work;
            work += outbox.pump();
            if (state == ConnectionState.CONNECTED && outbox.takeWritable()) hub.callbacks.onWritable(peer);
            if (farewell != null && farewell.proceed(writer, reader)) isReceiving = false;
            writer.flush();
            writer.acknowledge();
        } catch (RdmaException cause) {
            fail(cause);
        }
        return work + (int) (writer.framesSent() - framesBefore);
    }

    /** Sends what waits, and calls no handler. */
    void sendQueued() {
        if (frames == null || !isReceiving) return;
        try {
            if (outbox.pump() > 0) hub.agenda.add(this);
            frames.flush();
        } catch (RdmaException cause) {
            fail(cause);
        }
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

    void resume() {
        isPaused = false;
        hub.agenda.add(this);
    }

    void close() {
        if (farewell != null || state.hasEnded()) return;
        if (frames == null && !outbox.hasQueued()) {
            end(ConnectionState.CLOSED, closedBy("This end"));
            return;
        }
        state = ConnectionState.CLOSING;
        outbox.updateDirectLimit();
        farewell = new Farewell(hub, this);
        hub.agenda.add(this);
    }

    /** Changes whenever a close comes nearer. What the peer sends counts only once it has taken all of this end's. */
    long progress() {
        if (frames == null) return 0;
        return outbox.acknowledged() + (outbox.resolved == outbox.accepted ? frames.consumed : 0);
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
        outbox.updateDirectLimit();
        if (farewell != null) farewell.stop();
        roster.onEnding(this, () -> finish(cause));
        if (frames != null) frames.connection.retire(() -> roster.finish(this));
        else hub.loop.newTimer(() -> roster.finish(this)).start(0);
    }

    private void finish(RdmaException cause) {
        if (frames != null && !isAnnounced) announce();
        if (frames != null) frames.release();
        if (inbox != null) inbox.release();
        outbox.failAll(cause);
        roster.traffic.remove(this);
        hub.callbacks.call(handler -> handler.onDisconnected(peer));
    }

    @Override
    public String toString() {
        return Address.nameOf(identity);
    }
}
