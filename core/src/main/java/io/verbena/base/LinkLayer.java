package io.verbena.base;

/** The kind of network that a port is attached to. Later releases may add members. */
public enum LinkLayer {
    /** An InfiniBand subnet, in which a peer's address is a 16-bit local identifier (LID). */
    INFINIBAND,
    /** Ethernet with RoCE or iWARP, on which a peer's address is a {@link Gid}. */
    ETHERNET,
    /** The shared memory of one host, in which a peer's address is a {@link Gid}. */
    SHARED_MEMORY
}
