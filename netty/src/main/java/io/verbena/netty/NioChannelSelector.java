package io.verbena.netty;

import io.netty.channel.IoOps;
import io.netty.channel.IoRegistration;
import io.netty.channel.nio.NioIoEvent;
import io.netty.channel.nio.NioIoHandle;
import io.netty.channel.nio.NioIoOps;
import io.verbena.base.Poller;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** Runs Netty's NIO channels on a Verbena event loop. Their handlers and all their I/O run on the event loop's thread. */
final class NioChannelSelector implements AutoCloseable {
    private final Selector selector;
    private final SelectorThread thread;

    private NioChannelSelector(Selector selector, Poller poller) {
        this.selector = selector;
        this.thread = new SelectorThread(selector, poller);
    }

    static NioChannelSelector open(Poller poller) throws IOException {
        Selector selector = Selector.open();
        try {
            return new NioChannelSelector(selector, poller);
        } catch (OutOfMemoryError noThread) {
            selector.close();
            throw noThread;
        }
    }

    IoRegistration register(NioIoHandle handle) throws IOException {
        SelectableChannel channel = handle.selectableChannel();
        // A channel that comes back still has its cancelled key. A server or a datagram channel may be about to bind
        // the port of a closed one, which the JDK frees only when it removes that channel's key.
        if (channel.keyFor(selector) != null || !(channel instanceof SocketChannel)) thread.removeCancelledKeys();
        var registration = new Registration(handle, channel.register(selector, 0));
        registration.key.attach(registration);
        handle.registered();
        return registration;
    }

    /** Serves the channels that are ready, and returns their number. If there are none, it makes no system call. */
    int poll() {
        return thread.takeReadyKeys(NioChannelSelector::dispatch);
    }

    private static void dispatch(SelectionKey key) {
        try {
            ((Registration) key.attachment()).onReady();
        } catch (CancelledKeyException _) {
            // The channel has closed since it was selected.
        } catch (RuntimeException | Error failure) {
            VerbenaIoHandler.log(Level.WARNING, "An NIO channel has failed in its event loop", failure);
        }
    }

    void closeChannels() {
        for (SelectionKey key : List.copyOf(selector.keys())) {
            var registration = (Registration) key.attachment();
            // A channel that has left this event loop may be at work on another.
            if (registration.isValid()) registration.closeChannel();
        }
    }

    @Override
    public void close() {
        thread.close();
    }

    private record Event(NioIoOps ops) implements NioIoEvent {}

    private final class Registration implements IoRegistration {
        final SelectionKey key;

        private final NioIoHandle handle;
        private final AtomicBoolean isCancelled = new AtomicBoolean();

        Registration(NioIoHandle handle, SelectionKey key) {
            this.handle = handle;
            this.key = key;
        }

        /** The channel may have lost interest since it was selected, as when it has switched automatic reading off. */
        void onReady() {
            int ready = key.readyOps() & key.interestOps();
            if (ready != 0) handle.handle(this, new Event(NioIoOps.valueOf(ready)));
        }

        void closeChannel() {
            cancel();
            try {
                handle.close();
            } catch (Exception failure) {
                VerbenaIoHandler.log(Level.WARNING, "An NIO channel has failed to close", failure);
            }
        }

        /**
         * Returns the key, from which Netty's channels read their interest. They change it through {@link #submit},
         * except in a pending connect of a domain socket, which the system never leaves pending.
         */
        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // Netty's signature.
        public <T> T attachment() {
            return (T) key;
        }

        @Override
        public long submit(IoOps operations) {
            if (!(operations instanceof NioIoOps interest))
                throw new IllegalArgumentException("An NIO channel submits NioIoOps, not " + operations + ".");
            if (!isValid()) return -1;
            key.interestOps(interest.value());
            thread.onKeysChanged();
            return interest.value();
        }

        @Override
        public boolean isValid() {
            return key.isValid();
        }

        @Override
        public boolean cancel() {
            if (isCancelled.getAndSet(true)) return false;
            key.cancel();
            // The JDK closes a channel's descriptor only in the selection that removes its key.
            thread.onKeysChanged();
            handle.unregistered();
            return true;
        }
    }
}
