package io.verbena.verbs;

import io.verbena.provider.spi.WorkOpcodes;

/**
 * A batch of SENDs and WRITEs for a connected queue pair. Each request may gather several buffers.
 *
 * {@snippet :
 * batch.write(1, remote, 0).add(header, 0, 16).add(body, 0, 4096).flags(SendFlags.UNSIGNALED);
 * batch.send(2).immediate(4112);
 * boolean posted = batch.tryPost();
 * }
 */
public class SendBatch extends Batch {
    private final SendRequest[] views;

    SendBatch(WorkQueue queue, int capacity) {
        super(queue, capacity);
        views = SendRequest.viewsOf(this);
    }

    public final SendRequest send(long id) {
        return append(id, WorkOpcodes.SEND, 0, 0, Long.MAX_VALUE);
    }

    public final SendRequest write(long id, RemoteRegion remote, long remoteOffset) {
        return append(id, WorkOpcodes.WRITE, remote, remoteOffset);
    }

    /**
     * Appends a WRITE to a raw address and key, which needs no {@link RemoteRegion}. Only the peer checks the range.
     */
    public final SendRequest write(long id, long remoteAddress, int remoteKey) {
        return append(id, WorkOpcodes.WRITE, remoteAddress, remoteKey, Long.MAX_VALUE);
    }

    final SendRequest append(long id, int operation, RemoteRegion remote, long remoteOffset) {
        return append(id, operation, remote.addressOf(remoteOffset, 0), remote.key(), remote.size() - remoteOffset);
    }

    final SendRequest append(long id, int operation, long remoteAddress, int remoteKey, long remoteRoom) {
        return views[append(id)].begin(operation, remoteAddress, remoteKey, remoteRoom);
    }
}
