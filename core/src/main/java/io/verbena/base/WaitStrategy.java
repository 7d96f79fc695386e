package io.verbena.base;

/** One way for a {@link Poller} to sleep. A wake-up that comes just before a sleep ends that sleep. */
interface WaitStrategy {
    /** May return early. Returns, too, when the thread is interrupted. */
    void sleep(long nanos);

    void wakeup();

    default long nanoTime() {
        return System.nanoTime();
    }

    default void close() {}
}
