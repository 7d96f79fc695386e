package io.verbena.spi;

/** A reusable completion. After a failure only the tag, status, vendor error and queue pair mean anything. */
public final class WorkCompletion {
    // The first two are the values of ibv_wc_flags.
    public static final int GLOBAL_ROUTE_HEADER = 1;
    public static final int IMMEDIATE = 2;
    /** The receive was used up by a WRITE with immediate. */
    public static final int BY_WRITE = 4;

    public long tag;
    public int status;
    public int vendorError;
    public int queuePair;
    public int flags;
    public long length;
    public int immediate;
    public int sourceQueuePair;
    public int sourceLid;
    public int serviceLevel;
    public long timestamp;
}
