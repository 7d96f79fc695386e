package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a client attempts to upgrade its connection, and tries again after a temporary failure. An upgrade costs more than
 * a short connection gains, so it begins only once the connection has lasted or has been busy. Thread-safe.
 */
final class ClientUpgrade implements PendingUpgrade, UpgradeAttempt.Listener {
    private static final long FIRST_DELAY_NANOS = MILLISECONDS.toNanos(10);
    private static final long MAX_DELAY_NANOS = SECONDS.toNanos(10);

    // A connection counts as busy after either of these. A stream holds registered memory, so only a busy one gets a
    // stream.
    private static final long BUSY_BYTES = 64 << 10;
    private static final int BUSY_CALLS = 32;

    /** How long a thread of the program waits for an upgrade that it has hurried. */
    private static final long MAX_WAIT_NANOS = MILLISECONDS.toNanos(500);

    private final SocketUpgrader upgrader;
    private final SocketConnection connection;

    /** The name of the server's Unix socket, or null if the server is on another host. */
    private final @Nullable String listenerName;

    private final boolean usesRing;
    private final CountDownLatch firstPause = new CountDownLatch(1);
    private final CountDownLatch firstOutcome = new CountDownLatch(1);
    private @Nullable Future<?> nextAttempt;
    private UpgradeFailure lastFailure = new UpgradeFailure(TcpReason.CLOSED_EARLY);
    private volatile boolean isHurried;
    private boolean isAttempting;
    private boolean isOver;
    private long bytes;
    private int calls;
    private int attempts;

    ClientUpgrade(SocketUpgrader upgrader, SocketConnection connection, @Nullable String listenerName) {
        this.upgrader = upgrader;
        this.connection = connection;
        this.listenerName = listenerName;
        this.usesRing = listenerName != null && upgrader.options.allowsRings;
    }

    /**
     * The first blocking connection to a server waits for its outcome. That pays for loading the classes while no bytes
     * flow, and lets even the shortest program show in its log whether the two ends fit.
     */
    void start() {
        if (!usesRing) return;
        if (connection.tcp.isBlocking() && upgrader.log.isFirstContact(connection.remoteAddress)) hurry(firstOutcome);
        else schedule(FIRST_DELAY_NANOS);
    }

    /** A blocking caller waits until the attempt has paused the connection, so that a bulk transfer does not outrun it. */
    @Override
    public void onTraffic(long moved) {
        if (isHurried) return;
        synchronized (this) {
            bytes += moved;
            if (bytes < BUSY_BYTES && (usesRing || ++calls < BUSY_CALLS)) return;
        }
        boolean waits =
                usesRing && (connection.tcp.isBlocking() || upgrader.log.isFirstContact(connection.remoteAddress));
        hurry(waits ? firstPause : new CountDownLatch(0));
    }

    private void hurry(CountDownLatch awaited) {
        synchronized (this) {
            isHurried = true;
            if (nextAttempt == null || nextAttempt.cancel(false)) schedule(0);
        }
        try {
            var _ = awaited.await(MAX_WAIT_NANOS, NANOSECONDS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private synchronized void schedule(long delayNanos) {
        if (!isOver) nextAttempt = upgrader.clientPool.schedule(this::attempt, delayNanos, NANOSECONDS);
    }

    private void attempt() {
        if (!tryBeginAttempt()) return;
        try {
            UpgradeChannel channel = listenerName != null && usesRing
                    ? UnixUpgradeChannel.connect(listenerName, upgrader)
                    : upgrader.streams.connect(connection.remoteAddress, listenerName);
            new ClientAttempt(upgrader, connection, channel, this, firstPause::countDown).run();
        } catch (UpgradeFailure | RuntimeException | Error thrown) {
            onFailed(UpgradeFailure.of(thrown));
        }
    }

    @Override
    public void onUpgraded(ConnectionLink link) {
        if (tryEnd()) upgrader.log.onUpgraded(connection, true, link);
        releaseWaiters();
    }

    @Override
    public void onFailed(UpgradeFailure failure) {
        boolean isFinal;
        synchronized (this) {
            isAttempting = false;
            lastFailure = failure;
            isFinal = attempts >= failure.reason.maxAttempts() || connection.isClosed();
            if (!isFinal) schedule(Math.min(FIRST_DELAY_NANOS << (attempts - 1), MAX_DELAY_NANOS));
        }
        if (isFinal && tryEnd()) upgrader.log.onStayedOnTcp(connection, true, failure);
        releaseWaiters();
    }

    /** An attempt that is under way reports its own outcome. */
    @Override
    public void onClosed() {
        UpgradeFailure failure;
        synchronized (this) {
            if (isAttempting || !tryEnd()) return;
            failure = lastFailure;
        }
        upgrader.log.onStayedOnTcp(connection, true, failure);
        releaseWaiters();
    }

    /** A task can be cancelled while it runs, so hurrying may have scheduled one too many. */
    private synchronized boolean tryBeginAttempt() {
        if (isOver || isAttempting) return false;
        isAttempting = true;
        attempts++;
        return true;
    }

    private synchronized boolean tryEnd() {
        if (isOver) return false;
        isOver = true;
        connection.pendingUpgrade = null;
        if (nextAttempt != null) nextAttempt.cancel(false);
        return true;
    }

    private void releaseWaiters() {
        firstPause.countDown();
        firstOutcome.countDown();
    }
}
