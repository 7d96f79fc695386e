package io.verbena.internal.pool;

import io.verbena.base.Poller;
import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.Threads;
import io.verbena.verbs.AsyncEvent;
import io.verbena.verbs.Device;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Takes the asynchronous events of a context's NICs: on a thread of its own, or in a simulation when it is asked to. */
final class NicEvents {
    private final Map<Device, Consumer<AsyncEvent>> handlers = new LinkedHashMap<>();
    private @Nullable Poller poller;
    private @Nullable Thread thread;
    private volatile boolean isClosed;

    /** Call this before {@link #startThread}. */
    void watch(Device nic, Consumer<AsyncEvent> handler) {
        handlers.put(nic, handler);
    }

    void startThread() {
        if (handlers.isEmpty()) return;
        Poller own = Poller.open();
        poller = own;
        handlers.keySet().forEach(nic -> nic.join(own));
        var loop = new ServiceLoop(
                NicEvents.class,
                "The thread that follows the NICs' ports has failed, and goes on.",
                () -> turn(own),
                () -> {});
        thread = Thread.ofPlatform().daemon().name("verbena-ports").start(loop);
    }

    private boolean turn(Poller own) {
        take();
        try {
            if (!isClosed) own.awaitNanos(Long.MAX_VALUE);
        } catch (InterruptedException _) {
            // Only close() ends this thread.
        }
        return !isClosed;
    }

    synchronized void take() {
        if (isClosed) return;
        handlers.forEach((nic, handler) -> {
            for (Optional<AsyncEvent> event = nic.pollEvent(); event.isPresent(); event = nic.pollEvent())
                handler.accept(event.get());
        });
    }

    void close() {
        synchronized (this) {
            isClosed = true;
        }
        if (poller != null) poller.wakeup();
        if (thread != null) Threads.awaitEnd(thread);
        if (poller != null) poller.close();
    }
}
