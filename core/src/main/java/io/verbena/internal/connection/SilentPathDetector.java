package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.internal.pool.Adapter;
import java.time.Duration;

/**
 * Decides when a silent path counts as broken. Time alone is no evidence, because either end may have been busy. What counts is
 * that the peer keeps answering on another path, while nothing comes on this one.
 */
public final class SilentPathDetector {
    /** A NIC sends a lost packet again after about a second, so the answers must span more than that. */
    private static final long MAX_CHECK_NANOS = MILLISECONDS.toNanos(250);

    private static final int IDLE_ANSWERS = 6;

    /** An answer of a busy peer counts for less, but for something, since a peer may stay busy for ever. */
    private static final int BUSY_ANSWERS_PER_IDLE = 4;

    /** With the default timeout these span 3.5 s, so a pause of 3 s does not count against {@code shm}. */
    private static final int SHM_ANSWERS = 14;

    private int evidence;
    private int answers;

    /** Returns how long to leave between two answers that are counted. */
    public static long checkNanos(Duration connectTimeout) {
        return Math.min(MAX_CHECK_NANOS, NANOSECONDS.convert(connectTimeout) / (3 * IDLE_ANSWERS));
    }

    /** Counts an answer, which is busy if either end is behind with its queues or its other handshakes. */
    public void onAnswerElsewhere(boolean isBusy) {
        answers++;
        evidence += isBusy ? 1 : BUSY_ANSWERS_PER_IDLE;
    }

    /** Silence never condemns {@code shm}, which loses nothing and reports a peer that it cannot reach. */
    public boolean isBroken(Adapter adapter) {
        return adapter.kind != Adapter.Kind.SHM && evidence >= IDLE_ANSWERS * BUSY_ANSWERS_PER_IDLE;
    }

    /**
     * Like {@link #isBroken}, for a path that is probed by datagrams, which {@code shm} drops without a report. There
     * it takes more answers, because a peer's first datagram waits for a service thread, which may be late. Silence
     * never condemns {@code tcp}, whose connection has worked already.
     *
     * @param isPeerOtherUser whether the peer has another user id, which explains the silence of {@code shm}
     */
    public boolean isBrokenForDatagrams(Adapter adapter, boolean isPeerOtherUser) {
        return adapter.kind != Adapter.Kind.TCP
                && evidence >= IDLE_ANSWERS * BUSY_ANSWERS_PER_IDLE
                && (adapter.kind != Adapter.Kind.SHM || isPeerOtherUser || answers >= SHM_ANSWERS);
    }
}
