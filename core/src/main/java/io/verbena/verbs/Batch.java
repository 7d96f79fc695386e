package io.verbena.verbs;

import io.verbena.base.RdmaException;
import io.verbena.spi.WorkRequest;

/**
 * A reusable chain of requests for one queue, posted all or nothing. It allocates nothing after it has been made, and
 * belongs to the thread that uses its queue. If adding to it throws, {@link #clear} it.
 */
public abstract class Batch {
    final WorkQueue queue;
    final WorkRequest[] requests;

    private int size;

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
    }

    /** Posts every request and clears the batch; or, if the queue lacks room for all, does nothing and returns false. */
    public final boolean tryPost() {
        try {
            if (size > 0 && !queue.tryPost(requests, size)) return false;
        } catch (RdmaException refused) {
            size = 0; // Some may have been posted, and must not be again.
            throw refused;
        }
        size = 0;
        return true;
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
