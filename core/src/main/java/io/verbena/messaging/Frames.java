package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.mesh.Connection;
import io.verbena.mesh.Dock;
import io.verbena.site.Block;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Puts a connection's records into frames, and its acknowledgements into their immediates. The first few records after
 * a poll leave at once, for latency. Later ones are gathered, and leave when their frame is full or with the next poll.
 */
final class Frames {
    // Tokens of requests.
    static final int SENT = 1;
    static final int READ = 2;
    static final int FAREWELL = 3;

    static final int NO_ROOM = -1;

    private static final int SENT_AT_ONCE = 4;

    final Connection connection;
    /** Records that have been written here. */
    long written;
    /** The peer's records that have been consumed here. */
    long consumed;

    private final Hub hub;
    private final Session session;
    private final Dock dock;
    private final MemorySegment scratch;
    private final int inlineBytes;
    /** For each frame that the peer has not consumed whole, what {@link #written} was after it. */
    private final long[] frameEnds = new long[Wire.MOST_FRAMES];
    /** The blocks that the device is sending, oldest first. */
    private final Queue<Block> sending = new ArrayDeque<>(1);

    private long framesSent;
    private long framesConsumed;
    private long reported;
    private @Nullable Block open;
    private int filled;
    private int turn;
    private int sentThisTurn;

    Frames(Hub hub, Session session, Connection connection) {
        this.hub = hub;
        this.session = session;
        this.connection = connection;
        this.dock = connection.dock;
        this.scratch = dock.memory;
        this.inlineBytes = connection.inlineBytes;
    }

    long framesSent() {
        return framesSent;
    }

    /** Where {@link #reserve} has found room. */
    MemorySegment memory() {
        Block frame = open;
        return frame == null ? scratch : frame.segment();
    }

    /** Returns the place for a record in {@link #memory}, or {@link #NO_ROOM}. It counts only once it is committed. */
    int reserve(int bytes, boolean isMoreToCome) {
        if (open != null && (filled + bytes <= Dock.FRAME_BYTES || !flush())) {
            return filled + bytes <= Dock.FRAME_BYTES ? filled : NO_ROOM;
        }
        boolean mayGoInline = bytes <= inlineBytes && maySend();
        if (mayGoInline && !isMoreToCome && isEarly()) return 0;
        open = leaseFrame();
        if (open != null || mayGoInline) return 0;
        hub.agenda.addWhenPoolMayHaveRoom(session);
        return NO_ROOM;
    }

    /** Registering can fail, and must do so before a record is in the frame. */
    private @Nullable Block leaseFrame() {
        Block frame = hub.site.staging.tryLease(Dock.FRAME_BYTES);
        try {
            if (frame != null) frame.region(dock.adapter);
            return frame;
        } catch (RdmaException failure) {
            if (frame != null) frame.release();
            throw failure;
        }
    }

    void commit(int bytes, boolean isMoreToCome) {
        written++;
        if (open == null) {
            connection.sendInline(dock.region, 0, bytes, nextImmediate());
            return;
        }
        filled += bytes;
        if (isMoreToCome || !isEarly() || !flush()) hub.agenda.add(session);
    }

    boolean isEarly() {
        if (turn != hub.turn) {
            turn = hub.turn;
            sentThisTurn = 0;
        }
        return sentThisTurn < SENT_AT_ONCE;
    }

    private boolean maySend() {
        return framesSent - framesConsumed < Wire.MOST_FRAMES && connection.hasRoom();
    }

    /** Sends the open frame. Returns false if it has to wait, which a frame or a completion will end. */
    boolean flush() {
        Block frame = open;
        if (frame == null) return true;
        if (filled > 0 && !maySend()) return false;
        if (filled > 0) {
            Region region = frame.region(dock.adapter);
            if (filled <= inlineBytes) {
                connection.sendInline(region, frame.offset(), filled, nextImmediate());
            } else {
                sending.add(frame.retain());
                connection.send(SENT, region, frame.offset(), filled, nextImmediate());
            }
        }
        frame.release();
        open = null;
        filled = 0;
        return true;
    }

    private int nextImmediate() {
        frameEnds[(int) framesSent++ & (Wire.MOST_FRAMES - 1)] = written;
        sentThisTurn++;
        reported = consumed;
        return Wire.immediate(Wire.PLAIN, consumed);
    }

    void onSent() {
        sending.remove().release();
    }

    /** The records that have left. A peer that counts more than these is lying. */
    long departed() {
        return framesSent == 0 ? 0 : frameEnds[(int) (framesSent - 1) & (Wire.MOST_FRAMES - 1)];
    }

    void onAcknowledged(long records) {
        while (framesConsumed < framesSent && frameEnds[(int) framesConsumed & (Wire.MOST_FRAMES - 1)] <= records) {
            framesConsumed++;
        }
    }

    boolean hasWork() {
        return open != null || reported != consumed;
    }

    /** Sends an empty frame, if the peer has yet to learn of consumed records. It needs no credit and no memory. */
    void acknowledge() {
        if (reported != consumed && connection.hasRoom()) notify(Wire.PLAIN);
    }

    /** The connection has room. */
    void notify(int notice) {
        reported = consumed;
        int immediate = Wire.immediate(notice, consumed);
        if (notice == Wire.CLOSED) connection.send(FAREWELL, dock.region, 0, 0, immediate);
        else connection.sendInline(dock.region, 0, 0, immediate);
    }

    /** Once the connection has been retired. */
    void release() {
        if (open != null) open.release();
        open = null;
        while (!sending.isEmpty()) onSent();
    }
}
