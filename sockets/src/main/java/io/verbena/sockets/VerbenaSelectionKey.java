package io.verbena.sockets;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.IllegalSelectorException;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.spi.AbstractSelectionKey;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A channel's registration with a {@link VerbenaSelector}, which holds the registration of its socket with the JDK's selector. */
final class VerbenaSelectionKey extends AbstractSelectionKey {
    // Only the selecting thread uses these three.
    int foundOps;
    boolean isPolled;
    boolean wasBusy;

    volatile int reportedOps;

    private final VerbenaSelector selector;
    private final SelectableChannel channel;
    private final @Nullable UpgradableSocketChannel upgradable;
    private final @Nullable SelectionKey socketKey;
    private final AtomicInteger interest = new AtomicInteger();
    private final AtomicBoolean isChanged = new AtomicBoolean();
    private final Runnable onConnectionChanged;

    /** Throws {@link IllegalSelectorException} for a channel that is neither ours nor the JDK's. */
    VerbenaSelectionKey(VerbenaSelector selector, SelectableChannel channel, Selector sockets) {
        this.selector = selector;
        this.channel = channel;
        this.upgradable = channel instanceof UpgradableSocketChannel own ? own : null;
        this.onConnectionChanged = () -> selector.onChanged(this, true);
        SelectableChannel socket = switch (channel) {
            case UpgradableSocketChannel own -> own.socket;
            case UpgradableServerSocketChannel own -> own.socket;
            default -> channel;
        };
        this.socketKey = register(socket, sockets);
        if (upgradable != null) upgradable.waiters.add(onConnectionChanged);
    }

    /** Returns null for a channel that is being closed, which cancels this key in a moment. */
    private @Nullable SelectionKey register(SelectableChannel socket, Selector sockets) {
        try {
            return isJdks() ? registerBehindThisKey(socket, sockets) : socket.register(sockets, 0, this);
        } catch (ClosedChannelException _) {
            return null;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Returns whether the channel is one of the JDK's, which then holds both this key and the socket's. */
    private boolean isJdks() {
        return upgradable == null && !(channel instanceof UpgradableServerSocketChannel);
    }

    /**
     * The JDK closes a registered channel's descriptor when its own selector drops the channel's last key, so this key must go
     * first. A closing channel cancels its keys in the order of their places, and this key will take the first free place. So a
     * third key holds that place while the socket's key is made.
     */
    private SelectionKey registerBehindThisKey(SelectableChannel socket, Selector sockets) throws IOException {
        try (Selector placeholder = sockets.provider().openSelector()) {
            socket.register(placeholder, 0);
            return socket.register(sockets, 0, this);
        }
    }

    @Nullable
    SocketConnection connection() {
        return upgradable == null ? null : upgradable.connectionIfAny();
    }

    int interest() {
        return interest.get();
    }

    boolean tryMarkChanged() {
        return !isChanged.getAndSet(true);
    }

    /** Passes the interest on to the JDK's selector. Returns whether the connection has to be polled too. */
    boolean applyChange() {
        isChanged.set(false);
        if (socketKey == null) return false;
        SocketConnection connection = connection();
        try {
            socketKey.interestOps(connection == null ? interest() : connection.tcpInterest(interest()));
        } catch (CancelledKeyException _) {
            return false;
        }
        return connection != null && connection.needsPolling();
    }

    void detach() {
        if (socketKey != null) socketKey.cancel();
        if (upgradable != null) upgradable.waiters.remove(onConnectionChanged);
    }

    @Override
    public SelectableChannel channel() {
        return channel;
    }

    /**
     * The final method {@code cancel} calls this one. The socket's key must end at that moment too, because the program may
     * make the channel blocking before the next selection.
     */
    @Override
    public Selector selector() {
        if (isValid() || socketKey == null) return selector;
        if (isJdks()) selector.removeFromChannel(this);
        socketKey.cancel();
        return selector;
    }

    private void checkValid() {
        if (!isValid()) throw new CancelledKeyException();
    }

    private void checkOps(int ops) {
        checkValid();
        if ((ops & ~channel.validOps()) != 0)
            throw new IllegalArgumentException("The channel lacks one of these operations.");
    }

    @Override
    public int interestOps() {
        checkValid();
        return interest();
    }

    @Override
    public SelectionKey interestOps(int ops) {
        checkOps(ops);
        if (interest.getAndSet(ops) != ops) selector.onChanged(this, false);
        return this;
    }

    @Override
    public int interestOpsOr(int ops) {
        checkOps(ops);
        int before = interest.getAndAccumulate(ops, (old, added) -> old | added);
        if ((before | ops) != before) selector.onChanged(this, false);
        return before;
    }

    @Override
    public int interestOpsAnd(int ops) {
        checkValid();
        int before = interest.getAndAccumulate(ops, (old, kept) -> old & kept);
        if ((before & ops) != before) selector.onChanged(this, false);
        return before;
    }

    @Override
    public int readyOps() {
        checkValid();
        return reportedOps;
    }

    @Override
    public String toString() {
        return "channel=" + channel
                + (isValid() ? ", interestOps=" + interest() + ", readyOps=" + reportedOps : ", invalid");
    }
}
