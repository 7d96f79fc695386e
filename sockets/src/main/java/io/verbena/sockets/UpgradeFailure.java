package io.verbena.sockets;

import java.io.EOFException;
import org.jspecify.annotations.Nullable;

/** Ends an attempt to upgrade. The connection goes on by TCP, and has lost nothing. */
final class UpgradeFailure extends Exception {
    private static final long serialVersionUID = 1;

    final TcpReason reason;

    UpgradeFailure(TcpReason reason) {
        super(reason.explanation, null, false, false);
        this.reason = reason;
    }

    UpgradeFailure(TcpReason reason, @Nullable Object detail) {
        super(reason.explanation + " (" + detail + ")", null, false, false);
        this.reason = reason;
    }

    /** A channel that ends without a word was mostly closed with its listener, before the peer had read the claim. */
    static UpgradeFailure of(Throwable cause) {
        if (cause instanceof EOFException) return new UpgradeFailure(TcpReason.BUSY, cause.getMessage());
        return cause instanceof UpgradeFailure failure ? failure : new UpgradeFailure(TcpReason.FAILED, cause);
    }
}
