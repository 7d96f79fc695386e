package io.verbena.spi;

import io.verbena.linux.Errno;

/** A driver turned down a request that had passed every check. Those before it in the same post stay posted. */
public final class RefusedPost extends RuntimeException {
    private static final long serialVersionUID = 1;

    public final int accepted;

    public RefusedPost(int accepted, String reason) {
        super(reason);
        this.accepted = accepted;
    }

    public RefusedPost(int accepted, int errno) {
        this(accepted, Errno.describe(errno));
    }
}
