package io.verbena.base;

import java.util.Arrays;

/** The result of a request, with the names and numbers of {@code ibv_wc_status}. Later releases may add members. */
public enum Status {
    SUCCESS(0, "The request succeeded."),
    LOC_LEN_ERR(1, "The message is larger than the receive buffer, or a datagram is larger than the MTU."),
    LOC_QP_OP_ERR(2, "The request does not fit this queue pair's type or settings."),
    LOC_PROT_ERR(4, "The local region is closed, belongs to another protection domain, or lacks LOCAL_WRITE."),
    WR_FLUSH_ERR(5, "The queue pair was in an error state. The first failed completion or event has the cause."),
    MW_BIND_ERR(6, "A memory window could not be bound or invalidated: it or its region has been closed."),
    BAD_RESP_ERR(7, "The peer's response broke the protocol."),
    LOC_ACCESS_ERR(8, "A peer's WRITE with immediate hit memory that it has no right to."),
    REM_INV_REQ_ERR(
            9,
            "The peer refused the request: its receive buffer is too small, its queue pair does not allow the"
                    + " operation, or an atomic's address is not a multiple of 8."),
    REM_ACCESS_ERR(
            10,
            "The remote key is wrong or revoked, the range lies outside the region, or the region lacks the right. The keys of a process that has just died are revoked too."),
    REM_OP_ERR(
            11,
            "The peer could not use its own receive buffer: that region is closed or lacks LOCAL_WRITE, or the peer's process is dead and the kernel is freeing its memory."),
    RETRY_EXC_ERR(
            12, "The peer did not answer: it is dead, unreachable or stalled, or its queue pair is not connected."),
    RNR_RETRY_EXC_ERR(13, "The peer posted no receive in time. Post receives first, or set rnrRetryCount to 7."),
    REM_ABORT_ERR(16, "The peer gave up the operation."),
    FATAL_ERR(19, "The device has failed. Close it and open it again."),
    RESP_TIMEOUT_ERR(20, "The peer's response did not come in time."),
    GENERAL_ERR(21, "The device reported an error that it does not classify. See the vendor error."),
    UNKNOWN(-1, "The device reported a status that this release does not know. See the status code.");

    private static final Status[] BY_CODE = new Status[GENERAL_ERR.code + 1];

    static {
        Arrays.fill(BY_CODE, UNKNOWN);
        for (Status status : values()) {
            if (status != UNKNOWN) BY_CODE[status.code] = status;
        }
    }

    private final int code;
    private final String explanation;

    Status(int code, String explanation) {
        this.code = code;
        this.explanation = explanation;
    }

    /** Returns the status with this {@code ibv_wc_status} number, or {@link #UNKNOWN}. */
    public static Status of(int code) {
        return code >= 0 && code < BY_CODE.length ? BY_CODE[code] : UNKNOWN;
    }

    public int code() {
        return code;
    }

    /** Returns what the status means, and its usual causes, in plain words. */
    public String explanation() {
        return explanation;
    }
}
