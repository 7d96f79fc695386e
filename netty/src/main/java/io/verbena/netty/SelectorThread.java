package io.verbena.netty;

import io.verbena.base.Poller;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Waits in a {@link Selector} on behalf of an event loop, which sleeps in its {@link Poller} and cannot wait in both. The
 * thread hands each batch of ready keys to the event loop, and selects again once the event loop has served the batch.
 */
final class SelectorThread implements AutoCloseable {
    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;
    private static final Duration END_TIMEOUT = Duration.ofSeconds(10);

    private final Selector selector;
    private final Poller poller;
    private final Thread thread;

    /** The event loop holds this lock to keep the thread from beginning another selection. */
    private final Object nextSelection = new Object();

    /** While this is true the event loop owns {@link #batch} and {@link #failure}, and otherwise the thread does. */
    private volatile boolean isHandedOver;

    private final List<SelectionKey> batch = new ArrayList<>();
    private @Nullable Throwable failure;

    /** Takes over the selector. */
    SelectorThread(Selector selector, Poller poller) {
        this.selector = selector;
        this.poller = poller;
        this.thread = Thread.ofPlatform()
                .daemon()
                .name("verbena-netty-selector")
                .inheritInheritableThreadLocals(false)
                .unstarted(this::run);
        thread.start();
    }

    private void run() {
        while (selector.isOpen()) {
            Thread.interrupted(); // An interrupt would end every later wait at once.
            if (isHandedOver) {
                LockSupport.park(this);
            } else if (select()) {
                isHandedOver = true;
                poller.wakeup();
            }
        }
    }

    /** Returns whether there is something to hand over. */
    private boolean select() {
        try {
            synchronized (nextSelection) {
                batch.clear();
            }
            return selector.select(batch::add) > 0;
        } catch (IOException | RuntimeException | Error thrown) {
            if (!selector.isOpen()) return false;
            // The channels would stall without this thread, so it outlives even a lack of memory.
            failure = thrown;
            LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
            return true;
        }
    }

    /** Gives the action each key that has been found ready, and returns their number. Only the event loop calls this. */
    int takeReadyKeys(Consumer<SelectionKey> action) {
        if (!isHandedOver) return 0;
        try {
            if (failure != null)
                VerbenaIoHandler.log(Level.WARNING, "Selecting NIO channels has failed, and goes on", failure);
            batch.forEach(action);
            return batch.size();
        } finally {
            failure = null;
            isHandedOver = false;
            LockSupport.unpark(thread);
        }
    }

    /** Makes a changed interest or a cancellation take effect, which a selection in progress would not see. */
    void onKeysChanged() {
        if (!isHandedOver) selector.wakeup();
    }

    /** Returns once the selector has forgotten its cancelled keys. Only the event loop calls this. */
    void removeCancelledKeys() throws IOException {
        synchronized (nextSelection) {
            // The selector admits one thread at a time, so the other thread must leave it first.
            selector.wakeup();
            // A key that is ready now is still ready in the next selection.
            selector.selectNow(_ -> {});
        }
    }

    @Override
    public void close() {
        try {
            selector.close();
        } catch (IOException thrown) {
            VerbenaIoHandler.log(
                    Level.WARNING, "The selector of an event loop's NIO channels has failed to close", thrown);
        }
        LockSupport.unpark(thread);
        try {
            var _ = thread.join(END_TIMEOUT);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}
