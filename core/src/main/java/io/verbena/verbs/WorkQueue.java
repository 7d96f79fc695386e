package io.verbena.verbs;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.WorkRequest;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The posting end of a queue: checks requests, enters them in the ledger and hands them to the device. */
abstract class WorkQueue {
    final int depth;
    final int maxPieces;

    private final OpenResources.Entry owner;
    private final OpenResources resources;
    private final long maxMessageBytes;
    private @Nullable String rejection;

    WorkQueue(Device device, OpenResources.Entry owner, int depth, int maxPieces) {
        this.owner = owner;
        this.resources = device.resources;
        this.maxMessageBytes = device.limit(Limit.MESSAGE_BYTES);
        this.depth = depth;
        this.maxPieces = maxPieces;
    }

    /** Posts all or, if there is no room, nothing. Each request's tag holds the user's id until it is accepted. */
    abstract boolean tryPost(WorkRequest[] requests, int count);

    /** Says why posting is wrong for now, or with null that it is right. */
    final void rejectPosts(@Nullable String reason) {
        rejection = reason;
    }

    final void checkPostable() {
        owner.checkOpen();
        if (rejection != null) throw new IllegalStateException(rejection);
    }

    /** Checks a range that is to follow {@code bytesBefore} in a request, and returns its address. */
    final long addressOf(Region region, long offset, long length, long bytesBefore) {
        long address = region.addressOf(offset, length, resources);
        if (length <= maxMessageBytes - bytesBefore) return address;
        throw new IllegalArgumentException("One request carries at most %d bytes (MESSAGE_BYTES), not %d. Split it."
                .formatted(maxMessageBytes, bytesBefore + length));
    }

    final void addPiece(WorkRequest request, Region region, long offset, long length) {
        if (length > 0 && request.pieces.count() == maxPieces) {
            throw new IllegalArgumentException(
                    "A request on this queue has at most %d pieces. Make the queue with more.".formatted(maxPieces));
        }
        long address = addressOf(region, offset, length, request.pieces.totalBytes());
        if (length > 0) request.pieces.add(address, length, region.localKey); // Some NICs read length 0 as 2 GiB.
    }

    /** Takes the requests that a driver turned down out of the ledger again. */
    static RdmaException rejected(PostRejectedException rejection, OutstandingRequests outstanding, long... tags) {
        for (int i = tags.length - 1; i >= rejection.accepted; i--) outstanding.cancel(tags[i]);
        return new RdmaException(
                RdmaException.Kind.FAILED,
                "The driver refused a request (%s), after taking %d of %d. Check that an atomic's remote address is a multiple of 8."
                        .formatted(rejection.getMessage(), rejection.accepted, tags.length),
                rejection);
    }

    static long[] tagsOf(WorkRequest[] requests, int count) {
        return Arrays.stream(requests, 0, count)
                .mapToLong(request -> request.tag)
                .toArray();
    }

    final WorkRequest[] newRequests(int capacity) {
        owner.checkOpen();
        if (capacity >= 1 && capacity <= depth) return WorkRequest.array(capacity, maxPieces);
        throw new IllegalArgumentException(
                "A batch holds from 1 request to the queue's depth of %d, not %d.".formatted(depth, capacity));
    }
}
