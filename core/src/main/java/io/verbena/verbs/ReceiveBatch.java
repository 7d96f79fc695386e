package io.verbena.verbs;

import io.verbena.provider.spi.WorkRequest;
import java.util.Arrays;

/** Receives, each of which may scatter its message over several pieces. */
public final class ReceiveBatch extends Batch {
    private final Request[] views;

    ReceiveBatch(WorkQueue queue, int capacity) {
        super(queue, capacity);
        views = Arrays.stream(requests).map(Request::new).toArray(Request[]::new);
    }

    /** Appends a receive. One without pieces takes an empty message, or a WRITE with immediate. */
    public Request receive(long id) {
        return views[append(id)];
    }

    /** A receive in a batch, valid until the batch is posted or cleared. */
    public final class Request {
        private final WorkRequest request;

        private Request(WorkRequest request) {
            this.request = request;
        }

        /** Adds a piece to the scatter list. An empty one is skipped. */
        public Request add(Region region, long offset, long length) {
            addPiece(request, region, offset, length, Long.MAX_VALUE);
            return this;
        }
    }
}
