package io.verbena.verbs;

import io.verbena.provider.spi.WorkRequest;
import java.util.Arrays;

/** A batch of receives. Each receive may scatter its message over several pieces (separate buffers). */
public final class ReceiveBatch extends Batch {
    private final Request[] views;

    ReceiveBatch(WorkQueue queue, int capacity) {
        super(queue, capacity);
        views = Arrays.stream(requests).map(Request::new).toArray(Request[]::new);
    }

    /** Appends a receive. A receive without pieces can take an empty message or a WRITE with immediate. */
    public Request receive(long id) {
        return views[append(id)];
    }

    /** A receive in a batch, valid until the batch is posted or cleared. */
    public final class Request {
        private final WorkRequest request;

        private Request(WorkRequest request) {
            this.request = request;
        }

        /** Adds a buffer to the receive's scatter list. An empty range is skipped. */
        public Request add(Region region, long offset, long length) {
            addPiece(request, region, offset, length, Long.MAX_VALUE);
            return this;
        }
    }
}
