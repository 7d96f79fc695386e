package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectableChannel;
import java.nio.channels.spi.AbstractSelector;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A selector around one of the JDK's. The JDK's selector waits for every channel's socket, and this one adds the connections
 * whose readiness their sockets do not show.
 */
final class VerbenaSelector extends AbstractSelector {
    private static final long NO_WAIT = 0;
    private static final long NO_TIMEOUT = Long.MAX_VALUE;

    /** A spin looks at the sockets less often than at the links, because that takes a system call. */
    private static final int POLLS_PER_SOCKET_CHECK = 16;

    private final Selector sockets;
    private final Set<SelectionKey> keys = ConcurrentHashMap.newKeySet();
    private final Set<SelectionKey> publicKeys = Collections.unmodifiableSet(keys);
    private final SelectedKeySet selectedKeys = new SelectedKeySet();

    /** The keys whose interest or connection has changed since the selecting thread last looked. */
    private final Queue<VerbenaSelectionKey> changed = new ConcurrentLinkedQueue<>();

    private volatile boolean isWoken;
    private volatile boolean isSleeping;

    // Only the selecting thread uses the rest.
    private final List<VerbenaSelectionKey> ready = new ArrayList<>();
    private final PolledKeys polled = new PolledKeys(this::onReady);
    private final AdaptiveSpinner spinner;
    private final Consumer<SelectionKey> onSocketReady = this::onSocketReady;
    private final BooleanSupplier pollWhileSpinning = this::pollWhileSpinning;
    private int polls;
    private boolean isSelecting;

    VerbenaSelector(SelectorProvider provider, Selector sockets, AdaptiveSpinner spinner) {
        super(provider);
        this.spinner = spinner;
        this.sockets = sockets;
    }

    private void checkOpen() {
        if (!isOpen()) throw new ClosedSelectorException();
    }

    @Override
    public Set<SelectionKey> keys() {
        checkOpen();
        return publicKeys;
    }

    @Override
    public Set<SelectionKey> selectedKeys() {
        checkOpen();
        return selectedKeys;
    }

    @Override
    protected SelectionKey register(AbstractSelectableChannel channel, int interest, @Nullable Object attachment) {
        checkOpen();
        var key = new VerbenaSelectionKey(this, channel, sockets);
        key.attach(attachment);
        keys.add(key);
        try {
            key.interestOps(interest);
        } catch (CancelledKeyException _) {
            // Another thread has found the key in the set, and cancelled it.
        }
        if (isOpen()) return key;
        keys.remove(key);
        key.cancel();
        throw new ClosedSelectorException();
    }

    /** As in the JDK, a change of interest waits for the next selection. */
    void onChanged(VerbenaSelectionKey key, boolean concernsPresentSelection) {
        if (key.tryMarkChanged()) changed.add(key);
        if (concernsPresentSelection && isSleeping) sockets.wakeup();
    }

    /** Makes a system call only if the selecting thread sleeps. */
    @Override
    public Selector wakeup() {
        isWoken = true;
        if (isSleeping) sockets.wakeup();
        return this;
    }

    @Override
    public int selectNow() throws IOException {
        return select(NO_WAIT, null);
    }

    @Override
    public int select() throws IOException {
        return select(NO_TIMEOUT, null);
    }

    @Override
    public int select(long timeoutMillis) throws IOException {
        return select(toNanos(timeoutMillis), null);
    }

    @Override
    public int selectNow(Consumer<SelectionKey> action) throws IOException {
        return select(NO_WAIT, Objects.requireNonNull(action));
    }

    @Override
    public int select(Consumer<SelectionKey> action, long timeoutMillis) throws IOException {
        Objects.requireNonNull(action);
        return select(toNanos(timeoutMillis), action);
    }

    private static long toNanos(long timeoutMillis) {
        if (timeoutMillis < 0) throw new IllegalArgumentException("Negative timeout");
        return timeoutMillis == 0 ? NO_TIMEOUT : MILLISECONDS.toNanos(timeoutMillis);
    }

    private synchronized int select(long timeoutNanos, @Nullable Consumer<SelectionKey> action) throws IOException {
        checkOpen();
        if (isSelecting) throw new IllegalStateException("select in progress");
        isSelecting = true;
        synchronized (selectedKeys) {
            try {
                removeCancelledKeys();
                findReadyKeys(timeoutNanos);
                isWoken = false;
                // The JDK's selector must drop its keys too, so that the channels can be registered anew.
                if (removeCancelledKeys()) sockets.selectNow(onSocketReady);
                return report(action);
            } catch (UncheckedIOException failure) {
                throw failure.getCause();
            } finally {
                for (int i = 0; i < ready.size(); i++) ready.get(i).foundOps = 0;
                ready.clear();
                isSelecting = false;
            }
        }
    }

    private void findReadyKeys(long timeoutNanos) throws IOException {
        long start = System.nanoTime();
        polled.retireIdleKeys(start);
        long left = timeoutNanos;
        do {
            applyChanges();
            polled.poll();
            if (left == NO_WAIT || isOver()) sockets.selectNow(onSocketReady);
            else if (!spin()) sleep(left);
        } while (!isOver() && (left = timeoutNanos - (System.nanoTime() - start)) > 0);
    }

    private boolean isOver() {
        return !ready.isEmpty() || isWoken || Thread.currentThread().isInterrupted();
    }

    private boolean spin() {
        polls = 0;
        return !polled.isEmpty() && spinner.spinUntil(pollWhileSpinning);
    }

    private boolean pollWhileSpinning() {
        if (polls == 0) polled.cancelWakeUps();
        applyChanges();
        try {
            if (polls++ % POLLS_PER_SOCKET_CHECK == 0) sockets.selectNow(onSocketReady);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        polled.poll();
        return isOver();
    }

    private void sleep(long nanos) throws IOException {
        polled.requestWakeUps();
        isSleeping = true;
        try {
            if (isOver() || !changed.isEmpty()) sockets.selectNow(onSocketReady);
            else sockets.select(onSocketReady, nanos == NO_TIMEOUT ? 0 : Math.ceilDiv(nanos, 1_000_000));
        } finally {
            isSleeping = false;
        }
    }

    private void applyChanges() {
        for (VerbenaSelectionKey key; (key = changed.poll()) != null; ) {
            if (key.applyChange()) polled.add(key);
        }
    }

    private void onSocketReady(SelectionKey socketKey) {
        if (!(socketKey.attachment() instanceof VerbenaSelectionKey key)) return;
        SocketConnection connection = key.connection();
        int ops;
        try {
            ops = socketKey.readyOps();
        } catch (CancelledKeyException _) {
            return;
        }
        onReady(key, connection == null ? ops : connection.onTcpReady(ops));
        if (connection != null && connection.needsPolling()) polled.add(key);
    }

    private void onReady(VerbenaSelectionKey key, int ops) {
        int wanted = ops & key.interest();
        if (wanted == 0 || !key.isValid()) return;
        if (key.foundOps == 0) ready.add(key);
        key.foundOps |= wanted;
    }

    /** Returns how many keys' sets of ready operations have been updated, by the rules of {@link Selector}. */
    private int report(@Nullable Consumer<SelectionKey> action) {
        int updated = 0;
        for (int i = 0; i < ready.size(); i++) {
            VerbenaSelectionKey key = ready.get(i);
            int ops = key.foundOps & key.interest();
            if (ops == 0 || !key.isValid()) continue;
            int before = action == null && !selectedKeys.addKey(key) ? key.reportedOps : 0;
            key.reportedOps = before | ops;
            if ((ops & ~before) != 0) updated++;
            if (action == null) continue;
            action.accept(key);
            checkOpen();
        }
        return updated;
    }

    /** Returns whether there were any. */
    private boolean removeCancelledKeys() {
        List<SelectionKey> cancelled;
        Set<SelectionKey> pending = cancelledKeys();
        synchronized (pending) {
            if (pending.isEmpty()) return false;
            cancelled = List.copyOf(pending);
            pending.clear();
        }
        cancelled.forEach(this::remove);
        return true;
    }

    private void remove(SelectionKey cancelled) {
        var key = (VerbenaSelectionKey) cancelled;
        deregister(key);
        key.detach();
        selectedKeys.remove(key);
        keys.remove(key);
    }

    /** Any thread may call this method, and more than once. */
    void removeFromChannel(VerbenaSelectionKey key) {
        deregister(key);
    }

    @Override
    protected void implCloseSelector() throws IOException {
        wakeup();
        synchronized (this) {
            synchronized (selectedKeys) {
                keys.forEach(this::remove);
                // A selection whose action closes the selector has left the JDK's selector by now.
                sockets.close();
            }
        }
    }
}
