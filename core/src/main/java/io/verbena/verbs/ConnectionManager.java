package io.verbena.verbs;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.OptionChecks;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.ListenerHandle;
import io.verbena.provider.spi.SystemErrors;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.SequencedSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.locks.Condition;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Connects RC queue pairs by IP address and port, as {@code rdma_cm} does, and so reaches any program that uses that. The ports
 * are apart from TCP's, except on iWARP. Thread-safe.
 *
 * <p>Connections advance within {@link #poll} and within every {@code await} method of this manager, its listeners and its
 * connections. An event loop {@link #join joins} its poller and calls {@code poll}. A simple program only calls the {@code await}
 * methods.
 */
public final class ConnectionManager implements AutoCloseable {
    private static final int DEFAULT_BACKLOG = 1024;
    private static final int MAX_BACKLOG = 1 << 16;
    /** The limit keeps a flood of requests from holding up a poll. */
    private static final int MAX_EVENTS_PER_POLL = 64;

    /** Nor may a flood put off the deadlines for ever. */
    private static final int MAX_POLLS_BEFORE_DEADLINES = 1024;

    final Device device;
    final ConnectionManagerHandle handle;
    final SharedEventWait waits;

    private final OpenResources.Entry entry;
    private final Condition anyChange;
    private final Map<ListenerHandle, ConnectionListener> listeners = new LinkedHashMap<>();
    private final Map<ConnectionHandle, Connection> live = new HashMap<>();
    private final Set<Connection> open = new LinkedHashSet<>();
    /** The connections that {@link #poll} has yet to return. */
    private final SequencedSet<Connection> changed = new LinkedHashSet<>();

    private final NavigableSet<Connection> deadlines = new TreeSet<>(Connection::compareDeadlines);
    private final List<Poller.Membership> memberships = new ArrayList<>();
    private long connectionsMade;
    private boolean hasEventsLeft;
    private int pollsWithEventsLeft;
    private boolean closed;

    ConnectionManager(Device device, OpenResources.Entry entry) {
        this.device = device;
        this.entry = entry;
        this.handle = device.handle.newConnectionManager();
        this.waits = new SharedEventWait(device.newPoller());
        this.anyChange = waits.lock.newCondition();
        try {
            handle.wakeOnEvent(waits.poller.add(this::nanosUntilWork));
        } catch (RuntimeException failure) {
            waits.poller.close();
            handle.close();
            throw failure;
        }
    }

    /** Listens with a backlog of 1,024. */
    public ConnectionListener listen(InetSocketAddress local) {
        return listen(local, DEFAULT_BACKLOG);
    }

    /**
     * Listens at one of the device's IP addresses, or at the wildcard. Port 0 stands for any free port.
     *
     * @param backlog how many connections may be requested and not yet established. Further callers are rejected
     * @throws RdmaException if the port is taken, or the address is not the device's
     */
    public ConnectionListener listen(InetSocketAddress local, int backlog) {
        checkResolved(local);
        OptionChecks.check("backlog", backlog, 1, MAX_BACKLOG);
        return locked(() -> {
            checkOpen();
            ListenerHandle listener = SystemErrors.attempt(
                    "listen on " + ConnectionErrors.describe(local), () -> handle.listen(local, backlog));
            return listeners.computeIfAbsent(listener, _ -> new ConnectionListener(this, listener, backlog));
        });
    }

    public Connection connect(RcQueuePair pair, InetSocketAddress remote) {
        return connect(pair, remote, ConnectOptions.defaults());
    }

    /**
     * Begins to connect {@code pair}, which is in RESET or INIT, and returns at once. Post the first receives before this call,
     * because the peer may send as soon as it has accepted. If the peer cannot be reached or refuses, the connection fails, and the
     * queue pair stays in INIT for another attempt, except on iWARP.
     */
    public Connection connect(RcQueuePair pair, InetSocketAddress remote, ConnectOptions options) {
        checkResolved(remote);
        if (remote.getPort() == 0 || remote.getAddress().isAnyLocalAddress())
            throw new IllegalArgumentException("Cannot connect to %s. Give the listener's own address and port."
                    .formatted(ConnectionErrors.describe(remote)));
        ManagedQueuePair.closeEndedConnection(pair);
        return locked(() -> {
            checkOpen();
            var connection = new Connection(this, connectionsMade++, remote, null);
            connection.dial(pair, options);
            open.add(connection);
            return connection;
        });
    }

    private static void checkResolved(InetSocketAddress address) {
        if (address.isUnresolved())
            throw new IllegalArgumentException(
                    "The host '%s' is unknown. Check its name.".formatted(address.getHostString()));
    }

    /**
     * Returns the next connection whose state has changed, or null if there is none. Its {@link Connection#state} tells what has happened. One
     * that is {@link Connection.State#REQUESTED} is a new caller, to accept or reject.
     */
    public @Nullable Connection poll() {
        Connection next = locked(() -> {
            advance();
            return takeChanged();
        });
        if (next == null) handle.onEmptyPoll();
        return next;
    }

    /** Like {@link #poll}, but sleeps until a connection has changed. Returns null after the timeout. */
    public @Nullable Connection await(Duration timeout) throws InterruptedException {
        return await(anyChange, () -> !changed.isEmpty(), NANOSECONDS.convert(timeout), this::takeChanged);
    }

    private @Nullable Connection takeChanged() {
        return changed.isEmpty() ? null : handOver(changed.getFirst());
    }

    /** From now on the user has the connection, and closes it. */
    Connection handOver(Connection connection) {
        changed.remove(connection);
        connection.onHandedOver();
        return connection;
    }

    /** Makes {@code poller} wake whenever {@link #poll} has a connection to return. */
    public Poller.Membership join(Poller poller) {
        return locked(() -> {
            checkOpen();
            Poller.Membership member = poller.add(this::prepareToSleep);
            memberships.removeIf(old -> !old.isOpen());
            memberships.add(member);
            handle.wakeOnEvent(member);
            return member;
        });
    }

    private long prepareToSleep() {
        return locked(() -> {
            if (!closed) advance();
            return closed || !changed.isEmpty() ? 0 : nanosUntilWork();
        });
    }

    private long nanosUntilWork() {
        if (hasEventsLeft) return 0;
        long nanos = handle.nanosUntilDue();
        return deadlines.isEmpty() ? nanos : Math.clamp(deadlines.first().deadline - now(), 0, nanos);
    }

    /** Takes the events before the deadlines, so that an answer which came while this process was paused counts. */
    void advance() {
        checkOpen();
        hasEventsLeft = true;
        for (int i = 0; i < MAX_EVENTS_PER_POLL && hasEventsLeft; i++) {
            ConnectionEvent event = SystemErrors.<Optional<ConnectionEvent>>attempt(
                            "take a connection's event", () -> Optional.ofNullable(handle.next()))
                    .orElse(null);
            hasEventsLeft = event != null;
            if (event != null) dispatch(event);
        }
        if (hasEventsLeft) waits.signal(anyChange);
        if (hasEventsLeft && ++pollsWithEventsLeft < MAX_POLLS_BEFORE_DEADLINES) return;
        pollsWithEventsLeft = 0;
        while (!deadlines.isEmpty() && now() - deadlines.first().deadline >= 0)
            deadlines.removeFirst().onDeadline();
    }

    private void dispatch(ConnectionEvent event) {
        if (event instanceof ConnectionEvent.Requested request) {
            ConnectionListener listener = listeners.get(request.listener());
            var connection =
                    new Connection(this, connectionsMade++, request.connection().remoteAddress(), listener);
            open.add(connection);
            connection.onRequested(request);
        } else {
            Connection connection = live.get(event.connection());
            if (connection != null) connection.onEvent(event);
        }
    }

    /** Waits for {@code isDone}, and then returns the {@code result}, with the lock held for both. */
    <T extends @Nullable Object> T await(Condition changes, BooleanSupplier isDone, long nanos, Supplier<T> result)
            throws InterruptedException {
        waits.lock.lockInterruptibly();
        try {
            waits.await(
                    changes,
                    () -> {
                        if (!closed) advance();
                        return closed || isDone.getAsBoolean();
                    },
                    nanos);
            checkOpen();
            return result.get();
        } finally {
            waits.lock.unlock();
        }
    }

    <T extends @Nullable Object> T locked(Supplier<T> action) {
        waits.lock.lock();
        try {
            return action.get();
        } finally {
            waits.lock.unlock();
        }
    }

    void runLocked(Runnable action) {
        waits.lock.lock();
        try {
            action.run();
        } finally {
            waits.lock.unlock();
        }
    }

    long now() {
        return waits.poller.nanoTime();
    }

    void onChanged(Connection connection) {
        changed.add(connection);
        wakeAll();
    }

    void setDeadline(Connection connection, long nanos) {
        deadlines.remove(connection);
        connection.deadline = now() + nanos;
        deadlines.add(connection);
        if (deadlines.first().equals(connection)) wakeAll();
    }

    void clearDeadline(Connection connection) {
        deadlines.remove(connection);
    }

    private void wakeAll() {
        waits.signal(anyChange);
        memberships.stream().filter(Poller.Membership::isOpen).forEach(Poller.Membership::wakeup);
    }

    void track(ConnectionHandle connectionHandle, Connection connection) {
        live.put(connectionHandle, connection);
    }

    void untrack(ConnectionHandle connectionHandle) {
        live.remove(connectionHandle);
    }

    void forget(Connection connection) {
        open.remove(connection);
        changed.remove(connection);
    }

    void forget(ListenerHandle listener) {
        listeners.remove(listener);
    }

    void checkOpen() {
        if (closed) throw new IllegalStateException("This connection manager is closed.");
    }

    /** Closes every listener and connection. An {@code await} on another thread then throws. */
    @Override
    public void close() {
        runLocked(() -> {
            if (closed) return;
            List.copyOf(listeners.values()).forEach(ConnectionListener::close);
            List.copyOf(open).forEach(Connection::close);
            closed = true;
            wakeAll();
            memberships.forEach(Poller.Membership::close);
        });
        waits.poller.close();
        runLocked(() -> entry.close(handle::close));
    }
}
