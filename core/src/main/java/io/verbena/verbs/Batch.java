package io.verbena.verbs;

import io.verbena.base.RdmaException;
import io.verbena.provider.spi.WorkRequest;

/**
 * A reusable list of requests for one queue, which are posted together or not at all. A batch allocates nothing after
 * its creation, and belongs to the thread that uses its queue. If adding a piece (a buffer) to a request throws, the
 * batch cannot be posted until it has been cleared.
 */
public abstract class Batch {
    final WorkQueue queue;
    final WorkRequest[] requests;

    private int size;
    private boolean hasIncompleteRequest;

    Batch(WorkQueue queue, int capacity) {
        this.queue = queue;
        this.requests = queue.newRequests(capacity);
    }

    public final int capacity() {
        return requests.length;
    }

    public final int size() {
        return size;
    }

    public final void clear() {
        size = 0;
        hasIncompleteRequest = false;
    }

    /** Posts every request and clears the batch. Does nothing and returns false if the queue lacks room for all. */
    public final boolean tryPost() {
        if (hasIncompleteRequest)
            throw new IllegalStateException("A request in this batch lacks a piece that was refused. Call clear().");
        try {
            if (size > 0 && !queue.tryPost(requests, size)) return false;
        } catch (RdmaException rejected) {
            size = 0; // Some requests may have been posted, and must not be posted twice.
            throw rejected;
        }
        size = 0;
        return true;
    }

    /** Adds a piece to the request, or throws if the request would then exceed {@code room} bytes. */
    final void addPiece(WorkRequest request, Region region, long offset, long length, long room) {
        try {
            if (length > room - request.pieces.totalBytes()) {
                throw new IndexOutOfBoundsException("The pieces come to %d bytes, but the remote range has room for %d."
                        .formatted(request.pieces.totalBytes() + length, room));
            }
            queue.addPiece(request, region, offset, length);
        } catch (RuntimeException rejected) {
            hasIncompleteRequest = true;
            throw rejected;
        }
    }

    /** Appends an empty request, and returns its index. */
    final int append(long id) {
        if (size == requests.length) {
            throw new IllegalStateException("This batch is full at %d requests. Post or clear it.".formatted(size));
        }
        requests[size].tag = id;
        requests[size].pieces.clear();
        return size++;
    }
}
