package io.verbena.verbs;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ListenerHandle;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.concurrent.locks.Condition;
import org.jspecify.annotations.Nullable;

/** An address and port at which a {@link ConnectionManager} takes callers. Thread-safe. */
public final class ConnectionListener implements AutoCloseable {
    private final ConnectionManager manager;
    private final ListenerHandle handle;
    private final int backlog;
    private final Condition changes;
    /** The requests that the user has not been given yet. */
    private final SequencedSet<Connection> waiting = new LinkedHashSet<>();

    private int halfOpen;
    private boolean closed;

    ConnectionListener(ConnectionManager manager, ListenerHandle handle, int backlog) {
        this.manager = manager;
        this.handle = handle;
        this.backlog = backlog;
        this.changes = manager.waits.lock.newCondition();
    }

    /** Returns the address, with the port that was chosen if port 0 was asked for. */
    public InetSocketAddress address() {
        return handle.address();
    }

    /**
     * Waits for the next caller, to {@link Connection#accept accept} or {@link Connection#reject reject}. Returns null after the
     * timeout. {@link ConnectionManager#poll} returns the same callers, and each goes to whoever asks first.
     */
    public @Nullable Connection await(Duration timeout) throws InterruptedException {
        return manager.<@Nullable Connection>await(
                changes, () -> closed || !waiting.isEmpty(), NANOSECONDS.convert(timeout), () -> {
                    if (closed) throw new IllegalStateException("This listener is closed.");
                    return waiting.isEmpty() ? null : manager.handOver(waiting.getFirst());
                });
    }

    /** Returns false if the backlog is full. */
    boolean tryQueue(Connection request) {
        if (halfOpen == backlog) return false;
        halfOpen++;
        waiting.add(request);
        manager.waits.signal(changes);
        return true;
    }

    /** Returns whether the request was still waiting. */
    boolean unqueue(Connection request) {
        return waiting.remove(request);
    }

    void onHalfOpenEnded() {
        halfOpen--;
    }

    /** Stops listening, and rejects the callers that nobody has taken yet. Other connections stay. */
    @Override
    public void close() {
        manager.runLocked(() -> {
            if (closed) return;
            closed = true;
            manager.forget(handle);
            List.copyOf(waiting).forEach(request -> request.reject(Connection.LISTENER_CLOSED));
            handle.close();
            manager.waits.signal(changes);
        });
    }

    @Override
    public String toString() {
        return "listener on " + ConnectionErrors.describe(address());
    }
}
