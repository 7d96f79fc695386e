package io.verbena.sockets;

import java.io.IOException;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** The threads and the selection keys that wait for one connection, other than in the JDK's socket. Thread-safe. */
final class ReadinessWaiters {
    private final List<Runnable> keys = new CopyOnWriteArrayList<>();
    private final Queue<Thread> threads = new ConcurrentLinkedQueue<>();

    void add(Runnable key) {
        keys.add(key);
    }

    void remove(Runnable key) {
        keys.remove(key);
    }

    boolean hasSeveralKeys() {
        return keys.size() > 1;
    }

    /** Has every waiter look at the connection again. */
    void signal() {
        threads.forEach(LockSupport::unpark);
        keys.forEach(Runnable::run);
    }

    /** Parks until the condition holds or the time is over, and treats an interrupt as the socket would. */
    void await(BooleanSupplier condition, long nanos, TcpSocket tcp) throws IOException {
        Thread thread = Thread.currentThread();
        boolean isInterrupted = false;
        long start = System.nanoTime();
        threads.add(thread);
        try {
            for (long left = nanos; left > 0 && !condition.getAsBoolean(); left = nanos - (System.nanoTime() - start)) {
                if (thread.isInterrupted()) {
                    tcp.checkInterrupt(true);
                    isInterrupted = Thread.interrupted();
                }
                LockSupport.parkNanos(this, left);
            }
        } finally {
            threads.remove(thread);
            if (isInterrupted) thread.interrupt();
        }
    }
}
