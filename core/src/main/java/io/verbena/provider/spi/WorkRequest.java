package io.verbena.provider.spi;

import org.jspecify.annotations.Nullable;

/**
 * A reusable work request. It refers to memory by address and key, not by object: storing a reference can cost a memory
 * fence in the garbage collector's write barrier, which takes longer than a whole operation on shared memory.
 */
public final class WorkRequest {
    // These flags have the values of ibv_send_flags.
    public static final int FENCE = 1;
    public static final int SIGNALED = 2;
    public static final int SOLICITED = 4;
    public static final int INLINE = 8;

    public final ScatterGatherList pieces;
    /** The value that identifies this request in its completion. */
    public long tag;

    public int operation;
    public int flags;

    /** The immediate, or the key that the request invalidates, or the local key of the region that it binds a window to. */
    public int immediate;

    /** The target in the peer's memory, or the start of the range that a window is bound to. */
    public long remoteAddress;
    /** The remote key, or a datagram's Q_Key, or the new key of the window that is bound. */
    public int remoteKey;
    /** The value that an atomic adds or swaps in, or the size of the range that a window is bound to. */
    public long operand;
    /** The value that a compare-and-swap expects, or the {@link AccessFlags} that a window is bound with. */
    public long expected;

    public int remoteQueuePair;
    private @Nullable ProviderAddressHandle route;

    public WorkRequest(int maxPieces) {
        pieces = new ScatterGatherList(maxPieces);
    }

    public static WorkRequest[] array(int count, int maxPieces) {
        var requests = new WorkRequest[count];
        for (int i = 0; i < count; i++) requests[i] = new WorkRequest(maxPieces);
        return requests;
    }

    public boolean has(int flag) {
        return (flags & flag) != 0;
    }

    /** Returns the address handle of a datagram. */
    public @Nullable ProviderAddressHandle route() {
        return route;
    }

    @SuppressWarnings("ReferenceEquality") // The comparison avoids a write barrier when nothing changes.
    public void route(@Nullable ProviderAddressHandle handle) {
        if (route != handle) route = handle;
    }

    public void copyFrom(WorkRequest other) {
        tag = other.tag;
        operation = other.operation;
        flags = other.flags;
        immediate = other.immediate;
        remoteAddress = other.remoteAddress;
        remoteKey = other.remoteKey;
        operand = other.operand;
        expected = other.expected;
        remoteQueuePair = other.remoteQueuePair;
        route(other.route);
        pieces.copyFrom(other.pieces);
    }
}
