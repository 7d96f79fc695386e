package io.verbena.base;

import io.verbena.internal.linux.Epoll;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;

/** Sleeps in {@code epoll_wait}, so that a readable file descriptor ends the sleep. */
final class EpollWaitStrategy implements WaitStrategy {
    private final Epoll epoll = new Epoll();
    private InterruptibleWait wait = new InterruptibleWait();

    void watch(int descriptor) {
        epoll.add(descriptor, Epoll.READABLE);
    }

    void unwatch(int descriptor) {
        epoll.remove(descriptor);
    }

    @Override
    public void sleep(long nanos) {
        if (!wait.isOpen()) wait = new InterruptibleWait();
        wait.run(nanos);
    }

    @Override
    public void wakeup() {
        epoll.wakeup();
    }

    @Override
    public void close() {
        epoll.close();
    }

    /** Makes the native wait interruptible. The JDK closes an interruptible channel when its thread is interrupted. */
    private final class InterruptibleWait extends AbstractInterruptibleChannel {
        void run(long nanos) {
            begin();
            try {
                epoll.await(nanos);
            } finally {
                try {
                    end(true);
                } catch (AsynchronousCloseException _) {
                    // The thread's interrupt status stays set, and the poller reports it.
                }
            }
        }

        @Override
        protected void implCloseChannel() {
            epoll.wakeup();
        }
    }
}
