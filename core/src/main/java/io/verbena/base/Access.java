package io.verbena.base;

/**
 * An access right of a registered memory region ({@code ibv_access_flags}). The local device may always read a region.
 * Later releases may add members.
 */
public enum Access {
    /** The local device may write to the region. Receives, READs and atomics need this right on their local buffers. */
    LOCAL_WRITE,
    /** Peers may write to the region with RDMA WRITE. Requires {@link #LOCAL_WRITE}. */
    REMOTE_WRITE,
    /** Peers may read the region with RDMA READ. */
    REMOTE_READ,
    /** Peers may run compare-and-swap and fetch-and-add on the region. Requires {@link #LOCAL_WRITE}. */
    REMOTE_ATOMIC,
    /** Memory windows may be bound to the region. This right alone gives peers nothing. */
    MW_BIND
}
