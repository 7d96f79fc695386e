package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.spi.SharedReceiveQueueHandle;
import io.verbena.provider.spi.WorkRequest;

/** A shared receive queue. Several workers use it, so it has its own lock, taken after a worker's lock. */
final class SoftSharedReceiveQueue extends SoftReceiveQueue implements SharedReceiveQueueHandle {
    private final BiasedLock lock = new BiasedLock();
    private final AsyncEventEmitter events;
    private final Runnable release;
    private volatile int limit;

    SoftSharedReceiveQueue(int domain, int depth, int maxPieces, AsyncEventEmitter events, Runnable release) {
        super(domain, depth, maxPieces);
        this.events = events;
        this.release = release;
    }

    @Override
    public void postReceives(WorkRequest[] requests, int count) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            add(requests, count);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public void postReceive(long tag, long address, long length, int key) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            add(tag, address, length, key);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    boolean claim(ReceiveFiller receiver, WorkRequest target) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!super.claim(receiver, target)) return false;
            checkLimit();
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    long oldestCapacity() {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            return super.oldestCapacity();
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    boolean fillOldest(ReceiveFiller receiver, long source, long message, int flags, boolean solicited) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            if (!super.fillOldest(receiver, source, message, flags, solicited)) return false;
            checkLimit();
            return true;
        } finally {
            lock.unlock(ticket);
        }
    }

    private void checkLimit() {
        if (count() >= limit) return;
        limit = 0;
        events.raise(EventType.SRQ_LIMIT_REACHED);
    }

    @Override
    void removeWaiter(ReceiveFiller receiver) {
        BiasedLock.Ticket ticket = lock.lock();
        try {
            super.removeWaiter(receiver);
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public void armLimit(int newLimit) {
        BiasedLock.Ticket ticket = lock.lock();
        limit = newLimit;
        lock.unlock(ticket);
    }

    @Override
    public int limit() {
        return limit;
    }

    @Override
    public void close() {
        events.withdrawAll();
        release.run();
    }
}
