package io.verbena.base;

/** How a {@link Poller} sleeps. A wake-up that comes just before a sleep ends that sleep. */
interface WaitStrategy {
    /** Sleeps until a wake-up, an interrupt or the timeout. May also return early. */
    void sleep(long nanos);

    void wakeup();

    default long nanoTime() {
        return System.nanoTime();
    }

    default void close() {}
}
