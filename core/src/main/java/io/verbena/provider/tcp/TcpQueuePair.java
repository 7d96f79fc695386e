package io.verbena.provider.tcp;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Status;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.ByteStream;
import io.verbena.provider.spi.FlightRecorderEvents;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An RC or UC queue pair on a TCP connection of its own. Neither type loses anything, and both wait for a receive
 * without limit. An RC request completes when the peer has acknowledged it, and a UC request when it has been framed.
 * The queue pair fails with its connection, and closes the connection when it fails. It cannot be connected twice.
 */
final class TcpQueuePair extends SoftQueuePair {
    // The vendor errors of RETRY_EXC_ERR.
    static final int PEER_SILENT = 1;
    static final int CONNECTION_ENDED = 2;

    private static final long TIMEOUT_UNIT_NANOS = 4096;
    private static final int CHECKS_PER_TIMEOUT = 4;
    private static final long MIN_CHECK_NANOS = Worker.TICK_NANOS;
    private static final long MAX_CHECK_NANOS = MILLISECONDS.toNanos(250);

    final TcpWorker worker;
    final TcpCounters counters;
    final boolean isReliable;
    final ReceiveCredits credits;
    final AtomicBoolean isSignalled = new AtomicBoolean();
    int requesterDepth;
    int responderDepth;
    int timeoutExponent;

    // Only the worker changes these.
    boolean isReady;
    boolean isPolled;
    int idlePolls;
    boolean isTimed;
    long checkDueAt;

    private final TcpDevice device;
    private final FrameTransmitter transmitter;
    private final FrameReader reader;
    private @Nullable ByteStream stream;
    private int peerTimeoutExponent;
    private long maxSilentNanos = WorkerService.NEVER;
    private long silentNanos;
    private boolean isClosed;

    /** Only the thread that posts uses this. */
    private boolean isNextPostDeferred;

    TcpQueuePair(TcpDevice device, Arguments arguments) {
        super(arguments);
        if (type == QueuePairType.UD || !sendWorker.equals(receiveWorker))
            throw new IllegalArgumentException("A queue pair on tcp is RC or UC, and has one completion queue.");
        this.device = device;
        this.worker = (TcpWorker) sendWorker;
        this.counters = (TcpCounters) device.counterRegistry;
        this.isReliable = type == QueuePairType.RC;
        this.credits = new ReceiveCredits(this);
        this.transmitter = new FrameTransmitter(this);
        this.reader = new FrameReader(this, transmitter);
    }

    boolean isWorking() {
        return state() == QueuePairState.RTS;
    }

    @Override
    protected void onModified(QueuePairState from, QueuePairState to) {
        if (to == QueuePairState.RTS && isReliable) {
            QueuePairAttributes attributes = settings().attributes();
            requesterDepth = Math.max(1, attributes.requesterReadDepth());
            responderDepth = attributes.responderReadDepth();
            timeoutExponent = attributes.timeout();
            if (timeoutExponent > 0) maxSilentNanos = settings().timeoutNanos() * (attributes.retryCount() + 1);
        } else if (to == QueuePairState.RESET || to == QueuePairState.ERROR) {
            transmitter.dropResponses();
            shutDown();
        }
    }

    @Override
    public void attach(ByteStream connection) {
        BiasedLock.Ticket ticket = sendLock.lock();
        try {
            if (!isWorking() || stream != null) {
                connection.close();
                return;
            }
            stream = connection;
            try {
                stream = device.adopt(connection);
                stream.onReady(() -> worker.signal(this));
            } catch (IOException _) {
                onConnectionEnded();
            }
            worker.enqueue(this);
            worker.afterPost();
        } finally {
            sendLock.unlock(ticket);
        }
    }

    @Override
    public boolean hasSentAll() {
        BiasedLock.Ticket ticket = sendLock.lock();
        try {
            transmit();
            return transmitter.next == sends.end();
        } finally {
            sendLock.unlock(ticket);
        }
    }

    @Override
    public void deferNextPost() {
        isNextPostDeferred = true;
    }

    @Override
    protected long onSendsPosted() {
        if (!isWorking()) {
            shutDown();
            return sends.end();
        }
        if (isReliable) worker.startChecks(this);
        boolean isDeferred = isNextPostDeferred;
        isNextPostDeferred = false;
        if (!isDeferred && worker.isPostUrgent()) {
            transmit();
        } else {
            transmitter.frame();
            worker.enqueue(this);
        }
        worker.startPolling(this);
        return transmitter.next;
    }

    /** Reads once, and then writes what that has made due. Returns whether anything has moved. */
    boolean poll() {
        ByteStream connection = stream;
        if (connection == null || !isWorking()) return false;
        boolean hasMoved = false;
        try {
            hasMoved = reader.receive(connection);
        } catch (IOException _) {
            onConnectionEnded();
        } catch (RuntimeException | Error failure) {
            onException();
            throw failure;
        }
        if (hasMoved) worker.startChecks(this);
        boolean mayBeAnswered = reader.executor.hasCompletedReceive;
        reader.executor.hasCompletedReceive = false;
        boolean owesCredits = isWorking() && credits.isAnnouncementDue();
        transmitter.isAckDue |= owesCredits;
        if (!isWorking()
                || owesCredits
                || transmitter.isBlocked
                || (hasMoved && (transmitter.hasFrames() || !mayBeAnswered))) return transmit() || hasMoved;
        if (hasMoved && transmitter.isAckDue) worker.enqueue(this);
        return hasMoved;
    }

    /** Writes what is due, or finishes a failure. Returns whether anything has moved. */
    boolean transmit() {
        try {
            ByteStream connection = stream;
            boolean hasMoved = isWorking()
                    && connection != null
                    && (transmitter.hasFrames() || transmitter.isAckDue)
                    && transmitter.transmit(connection) > 0;
            if (isWorking() && transmitter.hasOldestFailedLocally()) fail(sends.localFailureOf(sends.oldest()), 0);
            // Otherwise the read that follows finds the end, after the peer's last frames.
            if (isWorking() && transmitter.isBroken && reader.isAwaitingReceive()) onConnectionEnded();
            if (state() != QueuePairState.ERROR) return hasMoved;
            shutDown();
            return true;
        } catch (RuntimeException | Error failure) {
            onException();
            throw failure;
        }
    }

    /** Has the selector report the connection, since the worker stops polling it. */
    void awaitSocket() {
        if (stream == null) return;
        if (reader.wantsBytes()) stream.awaitReadable();
        if (transmitter.isBlocked && !transmitter.isBroken) stream.awaitWritable();
    }

    void onPeerTimeout(int exponent) {
        if (exponent == peerTimeoutExponent) return;
        peerTimeoutExponent = exponent;
        worker.checkBy(this, checkNanos());
    }

    /** Returns the period of {@link #check}, which suits the shorter of the two ends' timeouts. */
    long checkNanos() {
        return Math.min(checkNanosFor(timeoutExponent), checkNanosFor(peerTimeoutExponent));
    }

    private static long checkNanosFor(int exponent) {
        return exponent == 0
                ? MAX_CHECK_NANOS
                : Math.clamp((TIMEOUT_UNIT_NANOS << exponent) / CHECKS_PER_TIMEOUT, MIN_CHECK_NANOS, MAX_CHECK_NANOS);
    }

    /**
     * Gives a sign of life to a peer that may be waiting, and gives up on a peer that has been silent. Silence is counted
     * in checks, so that a pause of this process is not held against the peer. Returns whether to check again.
     */
    boolean check() {
        if (poll()) worker.startPolling(this);
        if (!isWorking()) return false;
        boolean isStalled = reader.isAwaitingReceive();
        boolean isSilent = !sends.isEmpty() && isReliable && !reader.hasHeard && !isStalled;
        silentNanos = isSilent ? silentNanos + checkNanos() : 0;
        if (silentNanos > maxSilentNanos) {
            counters.timeouts.incrementAndGet();
            FlightRecorderEvents.timedOut(TcpDevice.NAME, this);
            fail(Status.RETRY_EXC_ERR, PEER_SILENT);
            return false;
        }
        transmitter.asksForSignOfLife = transmitter.lacksCredit;
        if (transmitter.hasUnreported()
                || transmitter.lacksCredit
                || isStalled
                || (isReliable && reader.hasHeard && reader.isInFrame())) {
            transmitter.isAckDue = true;
            worker.enqueue(this);
        }
        reader.hasHeard = false;
        return isStalled || (isReliable && !sends.isEmpty());
    }

    /** Fails the queue pair, and its oldest request with this status. */
    void fail(Status status, int vendorError) {
        enterError(null);
        transmitter.stopRequests();
        if (!sends.isEmpty()) sends.failOldest(status, vendorError);
        // A shared queue's receives are not flushed, so one is claimed for that. An idle owner then hears at once.
        else if (receiver.isShared()) receiver.claim();
    }

    /** Fails the queue pair, and the peer's request with this status. */
    void reject(Status status, @Nullable EventType event) {
        if (isReliable) transmitter.refuseWith(status);
        transmitter.stopRequests();
        enterError(event);
    }

    void onBadFrame() {
        counters.badFrames.incrementAndGet();
        fail(Status.BAD_RESP_ERR, 0);
    }

    private void onConnectionEnded() {
        fail(Status.RETRY_EXC_ERR, CONNECTION_ENDED);
    }

    /** A retry could throw again, as with a mapped file that was truncated, so nothing more is written. */
    private void onException() {
        transmitter.isBroken = true;
        enterError(EventType.QP_FATAL);
    }

    @Override
    protected void onError() {
        worker.enqueue(this);
    }

    /** Writes the last acknowledgement if the socket takes it, closes the connection, and flushes the queues. */
    private void shutDown() {
        ByteStream connection = stream;
        stream = null;
        transmitter.stopRequests();
        if (connection != null) {
            try (connection) {
                transmitter.transmit(connection);
                reader.discardUnread(connection);
            } catch (IOException _) {
                // The peer has closed first.
            }
        }
        transmitter.release();
        reader.release();
        if (state() != QueuePairState.ERROR) return;
        sends.flush();
        receiver.flush();
    }

    @Override
    protected boolean waitsForReceives() {
        return true;
    }

    @Override
    protected void onReceivePosted() {
        worker.signal(this);
    }

    boolean isClosed() {
        return isClosed;
    }

    @Override
    protected void onClosed() {
        isClosed = true;
    }

    @Override
    public String toString() {
        return "queue pair " + number();
    }
}
