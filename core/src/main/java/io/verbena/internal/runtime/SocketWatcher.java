package io.verbena.internal.runtime;

import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.concurrent.locks.ReentrantLock;

/** A thread that waits on sockets, so that a loop that polls for messages need make no system call for them. */
final class SocketWatcher {
    private final Selector selector = Selector.open();
    private final Thread thread = Thread.ofPlatform()
            .daemon()
            .name("verbena-sockets")
            .unstarted(new ServiceLoop(
                    SocketWatcher.class,
                    "Waiting for sockets has failed, and goes on.",
                    this::select,
                    this::reportAll));
    /** Fair, so that a closing thread gets in between two selections. */
    private final ReentrantLock selectionGate = new ReentrantLock(true);

    SocketWatcher() throws IOException {
        thread.start();
    }

    Watch watch(SelectableChannel socket) throws IOException {
        var watch = new Watch(socket.configureBlocking(false).register(selector, 0));
        watch.key.attach(watch);
        return watch;
    }

    /** Returns false once the context has closed. */
    @SuppressWarnings("LockNotBeforeTry") // The lock is released at once.
    private boolean select() {
        try {
            selectionGate.lock();
            selectionGate.unlock();
            selector.select(SocketWatcher::report);
            return true;
        } catch (ClosedSelectorException _) {
            return false;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** A failure may have swallowed a report. A needless report is harmless, so every owner gets one. */
    private void reportAll() {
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

    void close() {
        try {
            selector.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        Threads.awaitEnd(thread);
    }

    final class Watch {
        volatile Runnable onReady = () -> {};
        private final SelectionKey key;

        private Watch(SelectionKey key) {
            this.key = key;
        }

        /** Has {@link #onReady} run once, when the operation can go on. */
        void await(int operation) {
            if ((key.interestOpsOr(operation) & operation) == 0) selector.wakeup();
        }

        /**
         * A watched socket keeps its descriptor, and its port, until the next selection, so this method selects once.
         */
        void closeSocket() {
            selectionGate.lock();
            try {
                key.channel().close();
                selector.wakeup();
                // Ready sockets stay ready, and are reported by the watcher's thread, which can recover from a failure.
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
