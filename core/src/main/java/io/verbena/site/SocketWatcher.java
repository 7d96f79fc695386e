package io.verbena.site;

import io.verbena.spi.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.concurrent.locks.ReentrantLock;

/** A thread that waits on sockets, so that a loop that polls for messages need make no system call for them. */
final class SocketWatcher {
    private final Selector selector = Selector.open();
    private final Thread thread =
            Thread.ofPlatform().daemon().name("verbena-sockets").unstarted(this::run);
    /** Fair, so that a closing thread gets in between two selections. */
    private final ReentrantLock turnstile = new ReentrantLock(true);

    SocketWatcher() throws IOException {
        thread.start();
    }

    Watch watch(SelectableChannel socket) throws IOException {
        var watch = new Watch(socket.configureBlocking(false).register(selector, 0));
        watch.key.attach(watch);
        return watch;
    }

    @SuppressWarnings("LockNotBeforeTry") // It only passes through.
    private void run() {
        try {
            while (true) {
                turnstile.lock();
                turnstile.unlock();
                selector.select(SocketWatcher::report);
            }
        } catch (ClosedSelectorException _) {
            // The context has closed.
        } catch (IOException failure) {
            System.getLogger(SocketWatcher.class.getName()).log(Level.ERROR, "Cannot wait for sockets", failure);
        }
    }

    private static void report(SelectionKey key) {
        try {
            key.interestOpsAnd(~key.readyOps());
            ((Watch) key.attachment()).onReady.run();
        } catch (CancelledKeyException _) {
            // Closed meanwhile.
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

        /** A watched socket keeps its descriptor, and its port, until the next selection, so one is made here. */
        void closeSocket() {
            turnstile.lock();
            try {
                key.channel().close();
                selector.wakeup();
                selector.selectNow(SocketWatcher::report);
                selector.wakeup();
            } catch (IOException | ClosedSelectorException _) {
                // Nothing more can be done for it.
            } finally {
                turnstile.unlock();
            }
        }
    }
}
