package io.verbena.internal.runtime;

import java.util.ArrayDeque;

/** An endpoint's connections that have work to do, so that the cost of a poll does not grow with the idle ones. */
public final class ReadyList {
    /** Any thread may return a lease to the pool without telling the loop, so starved connections retry on a timer. */
    private static final long STARVED_RETRY_NANOS = 500_000;

    /** A connection's place in the list. */
    public abstract static class Entry {
        private boolean isReady;
        private boolean isStarved;

        /** Gives the connection its turn, and returns the work done. The entry has left the list, and may rejoin. */
        protected abstract int process();

        public final boolean isInReadyList() {
            return isReady;
        }
    }

    private final ArrayDeque<Entry> ready = new ArrayDeque<>();
    private final ArrayDeque<Entry> starved = new ArrayDeque<>();
    private final EventLoop loop;
    private final EventLoop.Timer retry;
    /** Every poll reads the size, and a field is cheaper than asking the deque. */
    private int size;

    ReadyList(EventLoop loop) {
        this.loop = loop;
        retry = loop.newTimer(this::retryStarved);
    }

    public boolean isEmpty() {
        return size == 0;
    }

    /** Does nothing if the entry is in the list already. */
    public void add(Entry entry) {
        if (entry.isReady) return;
        ready.add(entry);
        entry.isReady = true;
        size++;
    }

    /** Adds a connection that has found the pool empty, after a short time or at the next {@link #retryStarved}. */
    public void addWhenPoolMayHaveRoom(Entry entry) {
        if (!entry.isStarved) starved.add(entry);
        entry.isStarved = true;
        if (!retry.isRunning()) retry.start(STARVED_RETRY_NANOS);
    }

    /** Adds every connection that waits for the pool. Call this after returning memory to the pool. */
    public void retryStarved() {
        for (Entry entry = starved.poll(); entry != null; entry = starved.poll()) {
            entry.isStarved = false;
            add(entry);
        }
    }

    /** Gives one turn to each entry that is in the list now, until one makes a control call. Returns the work done. */
    public int process() {
        return process(1);
    }

    /** Like {@link #process()}, but goes on with entries that rejoin, for up to {@code rounds} times as many turns. */
    public int process(int rounds) {
        int work = 0;
        if (size > 0) loop.allowControlCall();
        for (int left = rounds * size; left > 0 && size > 0 && !loop.hasMadeControlCall(); left--) {
            Entry entry = ready.remove();
            size--;
            entry.isReady = false;
            work += entry.process();
        }
        return work;
    }
}
