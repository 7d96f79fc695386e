package io.verbena.base;

/** Advances virtual time instead of sleeping. Wake-ups come from events that run meanwhile on the same thread. */
final class VirtualTimeWaitStrategy implements WaitStrategy {
    private final Poller.VirtualTime time;
    private boolean woken;

    VirtualTimeWaitStrategy(Poller.VirtualTime time) {
        this.time = time;
    }

    @Override
    public void sleep(long nanos) {
        woken = false;
        time.pass(nanos, () -> woken);
    }

    @Override
    public void wakeup() {
        woken = true;
    }

    @Override
    public long nanoTime() {
        return time.nanoTime();
    }
}
