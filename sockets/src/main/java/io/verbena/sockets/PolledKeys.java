package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.ObjIntConsumer;

/**
 * The keys whose connections a selector asks for their readiness. A key that stays idle asks for a wake-up and leaves, so a
 * selection costs nothing for idle connections. Only the selecting thread uses this class.
 */
final class PolledKeys {
    private static final long IDLE_NANOS = MILLISECONDS.toNanos(1);

    private final List<VerbenaSelectionKey> keys = new ArrayList<>();
    private final ObjIntConsumer<VerbenaSelectionKey> onReady;
    private long retiredAt = System.nanoTime();

    PolledKeys(ObjIntConsumer<VerbenaSelectionKey> onReady) {
        this.onReady = onReady;
    }

    boolean isEmpty() {
        return keys.isEmpty();
    }

    /** The key must have a connection. */
    void add(VerbenaSelectionKey key) {
        if (!key.isPolled) keys.add(key);
        key.isPolled = key.wasBusy = true;
    }

    void poll() {
        boolean hasPolledStreams = false;
        for (int i = 0; i < keys.size(); i++) {
            VerbenaSelectionKey key = keys.get(i);
            ConnectionLink link = connectionOf(key).link();
            // All streams share one endpoint.
            if (link != null && !hasPolledStreams && !link.usesDoorbells()) {
                link.poll();
                hasPolledStreams = true;
            }
            var _ = check(key);
        }
    }

    /** Returns whether the key is ready. */
    private boolean check(VerbenaSelectionKey key) {
        int ops = connectionOf(key).readyOps(key.interest());
        if (ops == 0 || !key.isValid()) return false;
        key.wasBusy = true;
        onReady.accept(key, ops);
        return true;
    }

    /** Has every key wake the selector, and reports those that have become ready meanwhile. */
    void requestWakeUps() {
        for (int i = 0; i < keys.size(); i++) {
            var _ = requestWakeUp(keys.get(i));
        }
    }

    /** Returns whether the key is ready. */
    private boolean requestWakeUp(VerbenaSelectionKey key) {
        ConnectionLink link = connectionOf(key).link();
        int interest = key.isValid() ? key.interest() : 0;
        if (link != null && (interest & OP_READ) != 0) link.requestReadWakeUp();
        if (link != null && (interest & OP_WRITE) != 0) link.requestWriteWakeUp();
        return check(key);
    }

    /** Spares the peers their doorbells while the selector spins.  */
    void cancelWakeUps() {
        for (int i = 0; i < keys.size(); i++) {
            connectionOf(keys.get(i)).input.cancelDoorbell();
        }
    }

    void retireIdleKeys(long now) {
        if (now - retiredAt < IDLE_NANOS) return;
        retiredAt = now;
        keys.removeIf(key -> {
            key.isPolled = key.isValid() && (key.wasBusy || requestWakeUp(key));
            key.wasBusy = false;
            return !key.isPolled;
        });
    }

    private static SocketConnection connectionOf(VerbenaSelectionKey key) {
        return Objects.requireNonNull(key.connection());
    }
}
