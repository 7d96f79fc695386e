package io.verbena.base;

/** A right over a region. The local device may always read. Later releases may add members. */
public enum Access {
    /** The local device may write: needed to receive, and for the result of a READ or an atomic. */
    LOCAL_WRITE,
    /** Peers may WRITE. Needs {@link #LOCAL_WRITE}. */
    REMOTE_WRITE,
    /** Peers may READ. */
    REMOTE_READ,
    /** Peers may compare-and-swap and fetch-and-add. Needs {@link #LOCAL_WRITE}. */
    REMOTE_ATOMIC
}
