package io.verbena.base;

/** What a port is plugged into. Later releases may add members. */
public enum LinkLayer {
    /** Peers are addressed by LID. */
    INFINIBAND,
    /** RoCE: peers are addressed by GID. */
    ETHERNET,
    /** The memory of one host: peers are addressed by GID. */
    SHARED_MEMORY
}
