package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.link.Insides;
import io.verbena.site.Block;
import io.verbena.site.Site;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A message that has been accepted and waits in a peer's queue, with how far it has been issued. Reusable. */
final class Parcel {
    final Draft contents = new Draft();
    /** Its place among the peer's messages. */
    long number;
    /** The count of records that its announcement made, or 0 before that. */
    long announcedAt;
    /** Why it is given up, once it is. */
    @Nullable
    RdmaException failure;

    private final Bytes copy = new Bytes();
    private int piece;
    private long offsetInPiece;

    /** A small message is copied. Of a large one, the leases are held on to. */
    void take(Draft draft, Site site) {
        contents.headedAs(draft);
        if (draft.size() <= Wire.MOST_WHOLE_BYTES) {
            MemorySegment bytes = copy.atLeast((int) draft.size());
            draft.gather(site, bytes, 0);
            contents.append(bytes, 0, draft.size());
            return;
        }
        for (int i = 0; i < draft.count; i++) {
            if (draft.sources[i] instanceof Lease lease) {
                Block block = Insides.block(lease, site).retain();
                contents.append(block, Insides.offset(lease) + draft.offsets[i], draft.lengths[i]);
            } else {
                contents.append(draft.sources[i], draft.offsets[i], draft.lengths[i]);
            }
        }
    }

    boolean isSpent() {
        return piece == contents.count;
    }

    /** The block of the next bytes, or null if they are in ordinary memory. */
    @Nullable
    Block block() {
        return contents.sources[piece] instanceof Block block ? block : null;
    }

    /** Where the next bytes are in their block. */
    long offset() {
        return contents.offsets[piece] + offsetInPiece;
    }

    /** How many of the next bytes, up to {@code most}, lie together in a block, or one after another in ordinary memory. */
    int run(int most) {
        long bytes = contents.lengths[piece] - offsetInPiece;
        for (int i = piece + 1; bytes < most && isOrdinary(piece) && isOrdinary(i); i++) bytes += contents.lengths[i];
        return (int) Math.min(bytes, most);
    }

    private boolean isOrdinary(int index) {
        return index < contents.count && contents.sources[index] instanceof MemorySegment;
    }

    /** Copies a {@link #run} of ordinary memory, and passes it. Throws if the user has freed that. */
    void copyRun(MemorySegment target, int bytes) {
        for (long copied = 0; copied < bytes; ) {
            long length = Math.min(bytes - copied, contents.lengths[piece] - offsetInPiece);
            MemorySegment.copy((MemorySegment) contents.sources[piece], offset(), target, copied, length);
            copied += length;
            pass(length);
        }
    }

    void pass(long bytes) {
        offsetInPiece += bytes;
        if (offsetInPiece < contents.lengths[piece]) return;
        piece++;
        offsetInPiece = 0;
    }

    void release() {
        for (int i = 0; i < contents.count; i++) {
            if (contents.sources[i] instanceof Block block) block.release();
        }
        contents.clear();
        announcedAt = 0;
        failure = null;
        piece = 0;
        offsetInPiece = 0;
    }
}
