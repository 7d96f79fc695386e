package io.verbena.verbs;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.WorkRequest;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A send or receive queue: validates requests, records them as outstanding, and passes them to the provider. */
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

    /** Posts all requests, or none if room is short. Each tag holds the user's id until its request is accepted. */
    abstract boolean tryPost(WorkRequest[] requests, int count);

    /** Makes posting throw with this reason. A null reason allows posting again. */
    final void rejectPosts(@Nullable String reason) {
        rejection = reason;
    }

    final void checkPostable() {
        owner.checkOpen();
        if (rejection != null) throw new IllegalStateException(rejection);
    }

    /** Checks a range that follows {@code bytesBefore} other bytes of a request, and returns the range's address. */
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

    /** Cancels the requests that the driver rejected, and returns the exception to throw. */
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
