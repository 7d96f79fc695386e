package io.verbena.memory;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.util.PowersOfTwo;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendRequest;

/**
 * Posts an operation that may take several requests: a list of pieces, or more bytes than one message holds. What does
 * not fit the queue is posted as completions make room. Used under the lane's lock.
 *
 * <p>The immediate of a write that is split follows as a doorbell. Ahead of that, the immediates of empty SENDs add up
 * to the write's length.
 */
final class MultiRequestOperation {
    private static final int REQUESTS_PER_POST = 16;
    private static final long MAX_ANNOUNCED_BYTES = 0xFFFF_FFFFL;

    Operation operation = Operation.WRITE;
    long id;
    boolean isUnderWay;

    private final LaneConnection connection;
    private final RcBatch batch;
    private final long maxBytes;
    private final int maxWritePieces;
    private final int maxReadPieces;

    // Each piece has a region and three words: its offset in that region, its length, and its remote offset.
    private Region[] regions = {};
    private long[] words = {};
    private int count;

    private int immediate;
    private boolean isReported;
    private long total;
    private long unsent;
    private long unannounced;
    private int piece;

    MultiRequestOperation(LaneConnection connection, LaneState state) {
        this.connection = connection;
        this.batch = connection.pair.newSendBatch(
                Math.min(REQUESTS_PER_POST, connection.pair.sizes().sendDepth()));
        this.maxBytes = state.maxBytes;
        this.maxWritePieces = connection.pair.sizes().sendPieces();
        this.maxReadPieces = state.resources.adapter.fit(maxWritePieces, Limit.READ_PIECES);
    }

    /**
     * Validates and copies the pieces, whose remote offsets are relative to {@code origin}. Throws for an invalid
     * piece.
     */
    void load(RemoteRangeList pieces, long origin, LocalBuffers.Finder finder) {
        if (regions.length < pieces.count) {
            regions = new Region[PowersOfTwo.atLeast(pieces.count)];
            words = new long[3 * regions.length];
        }
        for (int i = 0; i < pieces.count; i++) {
            LocalBuffers.Buffer buffer = finder.find(pieces.segments[i], pieces.offsets[i], pieces.lengths[i]);
            regions[i] = buffer.region;
            words[3 * i] = pieces.segments[i].address() + pieces.offsets[i] - buffer.start;
            words[3 * i + 1] = pieces.lengths[i];
            words[3 * i + 2] = connection.region.locate(origin + pieces.remotes[i], pieces.lengths[i]);
        }
        count = pieces.count;
        total = unsent = pieces.bytes;
        piece = 0;
    }

    /** Starts an operation on the pieces from the last {@link #load}. */
    void begin(Operation kind, long operationId, boolean reports, int value) {
        operation = kind;
        id = operationId;
        isReported = reports;
        immediate = value;
        unannounced = total;
        isUnderWay = true;
    }

    /** Posts as many requests as the send queue has room for. */
    void proceed() {
        try {
            for (int room = connection.pair.sendRoom(); isUnderWay && room > 0; room = connection.pair.sendRoom()) {
                while (isUnderWay && batch.size() < Math.min(room, batch.capacity())) append();
                batch.tryPost();
            }
        } catch (RdmaException refusal) {
            connection.onRefused(connection.posted() - (isUnderWay ? 0 : 1), Status.GENERAL_ERR, refusal.getMessage());
        } catch (IllegalStateException released) {
            connection.onRefused(
                    connection.posted(), Status.LOC_PROT_ERR, "A buffer was released while an operation used it.");
        }
    }

    private void append() {
        boolean hasImmediate = operation == Operation.WRITE_WITH_IMMEDIATE;
        long tag = connection.nextTag();
        if (unsent > 0 || total == 0) {
            long at = total == 0 ? 0 : words[3 * piece + 2];
            SendRequest request = operation == Operation.READ
                    ? batch.read(tag, connection.remote, at)
                    : batch.write(tag, connection.remote, at);
            long bytes = fill(request, at);
            if (hasImmediate && bytes == total) request.immediate(immediate);
            finish(
                    request,
                    hasImmediate ? bytes == total : unsent == 0,
                    operation != Operation.READ && bytes <= connection.inlineBytes);
        } else if (unannounced > 0) {
            long bytes = Math.min(unannounced, MAX_ANNOUNCED_BYTES);
            unannounced -= bytes;
            finish(batch.send(tag).immediate((int) bytes), false, false);
        } else {
            finish(batch.write(tag, connection.remote, 0).immediate(immediate), true, false);
        }
    }

    /** Adds the pieces that lie one after another from {@code at} in the remote region. Returns their bytes. */
    private long fill(SendRequest request, long at) {
        int maxPieces = operation == Operation.READ ? maxReadPieces : maxWritePieces;
        long bytes = 0;
        for (int added = 0;
                added < maxPieces && piece < count && bytes < maxBytes && words[3 * piece + 2] == at + bytes;
                added++) {
            long length = Math.min(words[3 * piece + 1], maxBytes - bytes);
            request.add(regions[piece], words[3 * piece], length);
            bytes += length;
            words[3 * piece] += length;
            words[3 * piece + 1] -= length;
            words[3 * piece + 2] += length;
            if (words[3 * piece + 1] == 0) piece++;
        }
        unsent -= bytes;
        return bytes;
    }

    private void finish(SendRequest request, boolean isLast, boolean isInline) {
        boolean isSignaled = connection.mustSignal(isLast && isReported);
        request.flags(LaneConnection.flags(isSignaled, isInline));
        connection.recordPosted(operation, id, isLast ? LaneConnection.marksOfLastRequest(isReported) : 0, isSignaled);
        isUnderWay = !isLast;
    }
}
