package io.verbena.verbs;

import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.util.Arrays;

/** A request in a batch, valid until the batch is posted or cleared. A new request is signalled and has no buffers. */
public final class SendRequest {
    final WorkRequest request;

    private final Batch batch;
    private long remoteRoom;

    private SendRequest(Batch batch, WorkRequest request) {
        this.batch = batch;
        this.request = request;
    }

    static SendRequest[] viewsOf(Batch batch) {
        return Arrays.stream(batch.requests)
                .map(request -> new SendRequest(batch, request))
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

    /** Adds a buffer to the request's gather list, or to a READ's scatter list. An empty range is skipped. */
    public SendRequest add(Region region, long offset, long length) {
        batch.addPiece(request, region, offset, length, remoteRoom);
        return this;
    }

    /** Attaches a 32-bit value to a SEND or WRITE. The peer reads the value from the completion of a receive. */
    public SendRequest immediate(int value) {
        if (WorkOpcodes.isReadOrAtomic(request.operation)) {
            throw new IllegalStateException("Only a SEND or a WRITE carries an immediate.");
        }
        request.operation = WorkOpcodes.isSend(request.operation)
                ? WorkOpcodes.SEND_WITH_IMMEDIATE
                : WorkOpcodes.WRITE_WITH_IMMEDIATE;
        request.immediate = value;
        return this;
    }

    public SendRequest flags(SendFlags flags) {
        request.flags = flags.bits;
        return this;
    }
}
