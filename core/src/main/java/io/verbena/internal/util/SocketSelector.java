package io.verbena.internal.util;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.concurrent.locks.ReentrantLock;

/** Waits on sockets, and reports each readiness that has been asked for once. One thread selects, and any may ask. */
public final class SocketSelector {
    private final Selector selector = Selector.open();

    /** Fair, so that a closing thread gets in between two selections. */
    private final ReentrantLock selectionGate = new ReentrantLock(true);

    /** A selection that has yet to begin sees every change, and so needs no wake-up. */
    private volatile boolean isSelecting;

    public SocketSelector() throws IOException {}

    public Watch watch(SelectableChannel socket) throws IOException {
        var watch = new Watch(socket.configureBlocking(false).register(selector, 0));
        watch.key.attach(watch);
        return watch;
    }

    /** Reports the sockets that are ready within the time. Returns false once the selector has closed. */
    @SuppressWarnings("LockNotBeforeTry") // The lock is released at once.
    public boolean select(long timeoutNanos) {
        try {
            selectionGate.lock();
            selectionGate.unlock();
            isSelecting = true;
            if (timeoutNanos == 0) selector.selectNow(SocketSelector::report);
            else selector.select(SocketSelector::report, Math.ceilDiv(timeoutNanos, 1_000_000));
            return true;
        } catch (ClosedSelectorException _) {
            return false;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        } finally {
            isSelecting = false;
        }
    }

    /** Ends the present selection, or else the next. */
    public void wakeup() {
        selector.wakeup();
    }

    /** A failure may have swallowed a report. A needless report is harmless, so every owner gets one. */
    public void reportAll() {
        try {
            for (SelectionKey key : selector.keys()) {
                if (key.isValid() && key.attachment() instanceof Watch watch) watch.onReady.run();
            }
        } catch (ClosedSelectorException _) {
            // The next selection ends the thread.
        }
    }

    private static void report(SelectionKey key) {
        try {
            key.interestOpsAnd(~key.readyOps());
            ((Watch) key.attachment()).onReady.run();
        } catch (CancelledKeyException _) {
            // The socket has been closed meanwhile.
        }
    }

    public void close() {
        try {
            selector.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** One socket's registration. */
    public final class Watch {
        public volatile Runnable onReady = () -> {};
        private final SelectionKey key;

        private Watch(SelectionKey key) {
            this.key = key;
        }

        /** Has {@link #onReady} run once, when the operation can go on. */
        public void await(int operation) {
            if ((key.interestOpsOr(operation) & operation) == 0 && isSelecting) selector.wakeup();
        }

        /** Leaves the socket open, for another selector. */
        public void cancel() {
            key.cancel();
            selector.wakeup();
        }

        /**
         * A watched socket keeps its descriptor, and its port, until the next selection, so this method selects once.
         */
        public void closeSocket() {
            selectionGate.lock();
            try {
                key.channel().close();
                selector.wakeup();
                // Ready sockets stay ready, and are reported by the selecting thread, which can recover from a failure.
                selector.selectNow(_ -> {});
            } catch (IOException | ClosedSelectorException _) {
                // Nothing more can be done for this socket.
            } finally {
                selector.wakeup();
                selectionGate.unlock();
            }
        }
    }
}
