package io.verbena.messaging;

import io.verbena.internal.runtime.EventLoop;
import java.util.ArrayDeque;

/** The sessions that have something to do, so that a poll costs as much as the busy peers and not as all. */
final class ReadyList {
    /** Any thread may return a lease, and tells nobody, so those who wait for the pool ask again. */
    private static final long STARVED_RETRY_NANOS = 500_000;

    private final ArrayDeque<Session> due = new ArrayDeque<>();
    private final ArrayDeque<Session> starved = new ArrayDeque<>();
    private final EventLoop.Timer retry;
    private int dueCount;

    ReadyList(EventLoop loop) {
        retry = loop.newTimer(this::retryStarved);
    }

    boolean isEmpty() {
        return dueCount == 0;
    }

    void add(Session session) {
        if (session.isDue) return;
        session.isDue = true;
        due.add(session);
        dueCount++;
    }

    void addWhenPoolMayHaveRoom(Session session) {
        if (!session.isStarved) starved.add(session);
        session.isStarved = true;
        if (!retry.isRunning()) retry.start(STARVED_RETRY_NANOS);
    }

    /** A transfer has ended, or time has passed. */
    void retryStarved() {
        for (Session session = starved.poll(); session != null; session = starved.poll()) {
            session.isStarved = false;
            add(session);
        }
    }

    /** Gives each one turn. Returns the work done. */
    int attend() {
        int work = 0;
        for (int left = dueCount; left > 0; left--) {
            Session session = due.remove();
            dueCount--;
            session.isDue = false;
            work += session.attend();
        }
        return work;
    }
}
