package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.ibverbs.StructLayouts.SendWr;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.ScatterGatherList;
import io.verbena.provider.spi.WindowHandle;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;

/** Builds and posts {@code ibv_send_wr} lists. */
final class SendRequestList extends WorkRequestList {
    private final IbverbsDevice device;
    private final int inlineBytes;
    private final boolean isDatagram;

    SendRequestList(IbverbsDevice device, long queuePair, int maxPieces, int inlineBytes, boolean isDatagram) {
        super(
                LibIbverbs.functionAt(device.context + StructLayouts.Context.POST_SEND),
                queuePair,
                SendWr.SIZE,
                maxPieces,
                inlineBytes);
        this.device = device;
        this.inlineBytes = inlineBytes;
        this.isDatagram = isDatagram;
    }

    void postSends(WorkRequest[] requests, int count) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!prepare(count)) return;
            for (int i = 0; i < count; i++) write(requests[i], begin(i, count, requests[i].tag, requests[i].pieces));
            if (requests[0].operation == WorkOpcodes.BIND_WINDOW) postBind(requests[0]);
            else post();
        } finally {
            lock.unlock(ticket);
        }
    }

    /** A bind is always posted alone. */
    private void postBind(WorkRequest request) {
        synchronized (device.bindLock) {
            IbverbsDomain.Window window = device.windows.get(WindowHandle.indexOf(request.remoteKey));
            IbverbsDomain.Registration region = device.regions.get(request.immediate);
            if (window == null || region == null)
                throw new PostRejectedException(0, "its window or region has been closed");
            entries.set(JAVA_INT, SendWr.IMMEDIATE, 0);
            entries.set(JAVA_LONG, SendWr.WINDOW, window.pointer());
            entries.set(JAVA_INT, SendWr.WINDOW_KEY, request.remoteKey);
            entries.set(JAVA_LONG, SendWr.WINDOW_REGION, region.pointer());
            entries.set(JAVA_LONG, SendWr.WINDOW_ADDRESS, request.remoteAddress);
            entries.set(JAVA_LONG, SendWr.WINDOW_LENGTH, request.operand);
            entries.set(JAVA_INT, SendWr.WINDOW_ACCESS, (int) request.expected);
            post();
            // Drivers name the window by the key in its struct, and leave it to their caller to keep that key current.
            LibIbverbs.setIntAt(window.pointer() + StructLayouts.Window.KEY, request.remoteKey);
        }
    }

    private void write(WorkRequest request, long entry) {
        int operation = request.operation;
        int flags = request.flags;
        if ((flags & WorkRequest.INLINE) != 0 && !copyInline(request.pieces, entry)) flags &= ~WorkRequest.INLINE;
        entries.set(JAVA_INT, entry + SendWr.OPERATION, operation);
        entries.set(JAVA_INT, entry + SendWr.FLAGS, flags);
        // An immediate is in network order, and a key to invalidate, which shares its place, in the host's.
        entries.set(
                JAVA_INT,
                entry + SendWr.IMMEDIATE,
                WorkOpcodes.hasImmediate(operation) ? Integer.reverseBytes(request.immediate) : request.immediate);
        if (isDatagram) {
            long handle = request.route() instanceof IbverbsDomain.AddressHandle route ? route.pointer() : 0;
            if (handle == 0) throw new PostRejectedException(0, "its address handle has been closed");
            entries.set(JAVA_LONG, entry + SendWr.ADDRESS_HANDLE, handle);
            entries.set(JAVA_INT, entry + SendWr.REMOTE_QUEUE_PAIR, request.remoteQueuePair);
            entries.set(JAVA_INT, entry + SendWr.QUEUE_KEY, request.remoteKey);
        } else if (WorkOpcodes.isAtomic(operation)) {
            boolean adds = operation == WorkOpcodes.FETCH_AND_ADD;
            entries.set(JAVA_LONG, entry + SendWr.REMOTE_ADDRESS, request.remoteAddress);
            entries.set(JAVA_LONG, entry + SendWr.COMPARE_OR_ADD, adds ? request.operand : request.expected);
            entries.set(JAVA_LONG, entry + SendWr.SWAP, adds ? 0 : request.operand);
            entries.set(JAVA_INT, entry + SendWr.ATOMIC_KEY, request.remoteKey);
        } else {
            entries.set(JAVA_LONG, entry + SendWr.REMOTE_ADDRESS, request.remoteAddress);
            entries.set(JAVA_INT, entry + SendWr.REMOTE_KEY, request.remoteKey);
        }
    }

    /**
     * Copies inline data into the entry with checked accesses, because the driver reads inline data without a key and
     * would crash on freed memory. Returns false if a region has been closed. The request is then posted with its keys,
     * and the device fails it.
     */
    private boolean copyInline(ScatterGatherList pieces, long entry) {
        long inlineOffset = entry + requestBytes + maxPieces * StructLayouts.Sge.SIZE;
        long copied = 0;
        for (int i = 0; i < pieces.count(); i++) {
            IbverbsDomain.Registration registration = device.regions.get(pieces.key(i));
            long length = pieces.length(i);
            if (registration == null || length > inlineBytes - copied) return false;
            MemorySegment region = registration.segment();
            try {
                MemorySegment.copy(
                        region, pieces.address(i) - region.address(), entries, inlineOffset + copied, length);
            } catch (IllegalStateException | IndexOutOfBoundsException _) {
                return false;
            }
            copied += length;
        }
        entries.set(JAVA_INT, entry + SendWr.PIECE_COUNT, copied == 0 ? 0 : 1);
        setPiece(entry, 0, entries.address() + inlineOffset, copied, 0);
        return true;
    }
}
