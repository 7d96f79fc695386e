package io.verbena.internal.connection;

import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Makes a TCP connection to a host, by each of its addresses in turn. Its user keeps the overall deadline. */
public final class TcpDialer {
    /** Begins a connection. */
    @FunctionalInterface
    public interface SocketFactory {
        Sockets.Channel connect(InetSocketAddress address) throws IOException;
    }

    public final TcpTarget target;

    private final EventLoop loop;
    final SocketFactory sockets;
    private final Deque<InetAddress> addresses;
    private final Duration timePerAddress;
    private final Runnable signal;
    private final EventLoop.Timer addressDeadline;
    private Consumer<Sockets.Channel> onConnected = _ -> {};
    private Consumer<IOException> onFailed = _ -> {};
    private Sockets.@Nullable Channel connecting;
    private Sockets.@Nullable Channel kept;
    private long connectCalledAt;

    public TcpDialer(EventLoop loop, SocketFactory sockets, TcpTarget target, Duration timeout) {
        this.target = target;
        this.loop = loop;
        this.sockets = sockets;
        this.addresses = new ArrayDeque<>(target.addresses());
        this.timePerAddress = timeout.dividedBy(addresses.size());
        this.signal = loop.newSignal(this::checkConnected);
        this.addressDeadline = loop.newTimer(() -> onAddressFailed(new ConnectException("no answer")));
    }

    /** Ends in one of the two actions, perhaps within this call. A second dial begins at the address that has worked. */
    public void dial(Consumer<Sockets.Channel> connected, Consumer<IOException> failed) {
        onConnected = connected;
        onFailed = failed;
        Sockets.Channel made = kept;
        kept = null;
        if (made != null) {
            connected.accept(made);
            return;
        }
        try {
            connecting = sockets.connect(new InetSocketAddress(addresses.element(), target.port()));
            connecting.onReady(signal);
            connectCalledAt = loop.now();
        } catch (IOException failure) {
            onAddressFailed(failure);
            return;
        }
        if (addresses.size() > 1) addressDeadline.start(timePerAddress);
        checkConnected();
    }

    /**
     * Takes back the unused connection that the latest dial has made. The next dial ends in that connection, whose age
     * {@link #nanosSinceConnect} goes on counting.
     */
    public void keepForNextDial(Sockets.Channel socket) {
        kept = socket;
    }

    /** Returns how long ago the latest connection was begun. */
    public long nanosSinceConnect() {
        return loop.now() - connectCalledAt;
    }

    /** Takes in an outcome that has come by now, and returns whether there is still none. */
    boolean isConnectingAfterCheck() {
        checkConnected();
        return connecting != null;
    }

    private void checkConnected() {
        Sockets.Channel socket = connecting;
        try {
            if (socket == null || !socket.finishConnecting()) return;
        } catch (IOException failure) {
            onAddressFailed(failure);
            return;
        }
        addressDeadline.stop();
        connecting = null;
        onConnected.accept(socket);
    }

    private void onAddressFailed(IOException failure) {
        cancel();
        if (addresses.size() == 1) {
            onFailed.accept(failure);
        } else {
            addresses.remove();
            dial(onConnected, onFailed);
        }
    }

    /** Returns the message for a connection that could not be made. The JDK gives the system's error only as text. */
    public String explain(IOException failure) {
        String remedy = String.valueOf(failure.getMessage()).contains("Too many open files")
                ? "Close some, or raise `ulimit -n`."
                : "Start the listener first, and check the address.";
        return "Cannot connect to %s (%s). %s".formatted(target, failure.getMessage(), remedy);
    }

    /**
     * Returns whether the host has neither accepted nor refused a dial that is about to be given up. It asks the socket,
     * because this process may have been too busy to notice.
     */
    public boolean isUnanswered() {
        try {
            return connecting != null && !connecting.finishConnecting();
        } catch (IOException _) {
            return false;
        }
    }

    /** Returns the message for a dial that {@link #isUnanswered} when its time is up. */
    public String explainSilence(Duration timeout) {
        return "%s did not answer within %s, not even with a refusal. %s"
                .formatted(target, OptionChecks.time(timeout), ConnectFailures.SILENT_PORT_REMEDY);
    }

    public void cancel() {
        addressDeadline.stop();
        if (connecting != null) connecting.close();
        connecting = null;
        if (kept != null) kept.close();
        kept = null;
    }
}
