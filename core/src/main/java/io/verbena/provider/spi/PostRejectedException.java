package io.verbena.provider.spi;

import io.verbena.internal.linux.Errno;

/** A driver rejected a request that had passed validation. The {@code accepted} requests before it stay posted. */
public final class PostRejectedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public final int accepted;

    public PostRejectedException(int accepted, String reason) {
        super(reason);
        this.accepted = accepted;
    }

    public PostRejectedException(int accepted, int errno) {
        this(accepted, Errno.describe(errno));
    }
}
