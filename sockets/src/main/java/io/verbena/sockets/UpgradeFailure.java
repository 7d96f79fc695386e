package io.verbena.sockets;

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

    static UpgradeFailure of(Throwable cause) {
        return cause instanceof UpgradeFailure failure ? failure : new UpgradeFailure(TcpReason.FAILED, cause);
    }
}
