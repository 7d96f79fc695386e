package io.verbena.sockets;

import org.jspecify.annotations.Nullable;

/** What a server remembers of an accepted connection until the connection has moved or closed. Thread-safe. */
final class ServerUpgrade implements PendingUpgrade, UpgradeAttempt.Listener {
    /** Each attempt may pause the connection, so their number is bounded, above what a client makes. */
    private static final int MAX_ATTEMPTS = 32;

    final SocketConnection connection;

    private final SocketUpgrader upgrader;
    private @Nullable UpgradeFailure lastFailure;
    private int attempts;
    private boolean isAttempting;
    private boolean isOver;

    ServerUpgrade(SocketUpgrader upgrader, SocketConnection connection) {
        this.upgrader = upgrader;
        this.connection = connection;
    }

    synchronized boolean tryBeginAttempt() {
        if (isOver || isAttempting || attempts == MAX_ATTEMPTS) return false;
        attempts++;
        isAttempting = true;
        return true;
    }

    /** The claim may have been a stranger's, so a failure ends nothing. It only explains the connection's path in the end. */
    synchronized void note(UpgradeFailure failure) {
        lastFailure = failure;
    }

    @Override
    public synchronized void onUpgraded(ConnectionLink link) {
        end();
        upgrader.log.onUpgraded(connection, false, link);
    }

    @Override
    public synchronized void onFailed(UpgradeFailure failure) {
        isAttempting = false;
        note(failure);
        if (connection.isClosed()) onClosed();
    }

    /** An attempt that is under way reports its own outcome. */
    @Override
    public synchronized void onClosed() {
        if (isOver || isAttempting) return;
        end();
        upgrader.log.onStayedOnTcp(
                connection, false, lastFailure != null ? lastFailure : new UpgradeFailure(TcpReason.NOT_ASKED));
    }

    private void end() {
        isOver = true;
        connection.pendingUpgrade = null;
        upgrader.accepted.remove(this);
    }
}
