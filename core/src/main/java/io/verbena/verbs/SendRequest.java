package io.verbena.verbs;

import io.verbena.spi.Operation;
import io.verbena.spi.WorkRequest;
import java.util.Arrays;

/** A request in a batch, valid until the batch is posted or cleared. It starts out signalled, and with no pieces. */
public final class SendRequest {
    final WorkRequest request;

    private final WorkQueue queue;
    private long remoteRoom;

    private SendRequest(WorkQueue queue, WorkRequest request) {
        this.queue = queue;
        this.request = request;
    }

    static SendRequest[] viewsOf(WorkQueue queue, WorkRequest[] requests) {
        return Arrays.stream(requests)
                .map(request -> new SendRequest(queue, request))
                .toArray(SendRequest[]::new);
    }

    SendRequest begin(int operation, long remoteAddress, int remoteKey, long remoteRoom) {
        this.remoteRoom = remoteRoom;
        request.operation = operation;
        request.flags = WorkRequest.SIGNALED;
        request.remoteAddress = remoteAddress;
        request.remoteKey = remoteKey;
        return this;
    }

    /** Adds a piece to the gather list, or to a READ's scatter list. An empty one is skipped. */
    public SendRequest add(Region region, long offset, long length) {
        if (length > remoteRoom - request.pieces.totalBytes()) {
            throw new IndexOutOfBoundsException("The pieces come to %d bytes, but the remote range has room for %d."
                    .formatted(request.pieces.totalBytes() + length, remoteRoom));
        }
        queue.addPiece(request, region, offset, length);
        return this;
    }

    /** Gives a SEND or a WRITE a value that the peer finds in the completion of a receive. */
    public SendRequest immediate(int value) {
        if (Operation.fetches(request.operation)) {
            throw new IllegalStateException("Only a SEND or a WRITE carries an immediate.");
        }
        request.operation =
                Operation.isSend(request.operation) ? Operation.SEND_WITH_IMMEDIATE : Operation.WRITE_WITH_IMMEDIATE;
        request.immediate = value;
        return this;
    }

    public SendRequest flags(SendFlags flags) {
        request.flags = flags.bits;
        return this;
    }
}
