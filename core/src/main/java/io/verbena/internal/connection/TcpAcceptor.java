package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Consumer;

/** A TCP listener, and those whom it has let in but who have not finished their handshakes. There is room for only so many. */
public final class TcpAcceptor implements AutoCloseable {
    /** A handshake under way. */
    public interface Guest {
        /** Ends it, and has it {@link #leave}. */
        void turnAway();
    }

    public static final int MAX_GUESTS = 256;

    /** In a crowd, a guest who has taken this long makes way for the next. */
    private static final long CROWDED_PATIENCE_NANOS = SECONDS.toNanos(1);

    private static final long RETRY_NANOS = MILLISECONDS.toNanos(10);

    private final EventLoop loop;
    private final Consumer<Sockets.Channel> onArrival;
    private final Sockets.Listener listener;
    private final EventLoop.Timer retry;
    private final Runnable signal;
    private final SequencedMap<Guest, Long> arrivalTimes = new LinkedHashMap<>();
    private boolean isPaused;
    private boolean isClosed;

    /** {@code onArrival} begins a handshake, which it has {@link #enter}. */
    public TcpAcceptor(
            EventLoop loop, Sockets sockets, InetSocketAddress address, Consumer<Sockets.Channel> onArrival) {
        this.loop = loop;
        this.onArrival = onArrival;
        this.retry = loop.newTimer(this::acceptWaiting);
        this.signal = loop.newSignal(this::acceptWaiting);
        try {
            if (address.isUnresolved()) throw new UnknownHostException("the host is unknown");
            this.listener = sockets.listen(address, signal);
        } catch (IOException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot listen on %s port %d (%s). Use a free port on one of this host's addresses."
                            .formatted(address.getHostString(), address.getPort(), failure.getMessage()),
                    failure);
        }
        signal.run();
    }

    public InetSocketAddress address() {
        return listener.address();
    }

    public void enter(Guest guest) {
        arrivalTimes.put(guest, loop.now());
    }

    public void leave(Guest guest) {
        arrivalTimes.remove(guest);
    }

    public boolean holds(Guest guest) {
        return arrivalTimes.containsKey(guest);
    }

    /** While it is paused, callers wait in the system's backlog. */
    public void setPaused(boolean paused) {
        if (isPaused && !paused) signal.run();
        isPaused = paused;
    }

    private void acceptWaiting() {
        if (isClosed || isPaused) return;
        try {
            for (int i = 0; i < MAX_GUESTS && !isClosed && !isPaused && makeRoom(); i++) {
                Sockets.Channel channel = listener.accept();
                if (channel == null) return;
                onArrival.accept(channel);
            }
        } catch (IOException failure) {
            System.getLogger(TcpAcceptor.class.getName()).log(Level.DEBUG, "Cannot accept; trying again", failure);
        }
        retry.start(RETRY_NANOS);
    }

    private boolean makeRoom() {
        if (arrivalTimes.size() < MAX_GUESTS) return true;
        Map.Entry<Guest, Long> oldest = arrivalTimes.firstEntry();
        if (loop.now() - oldest.getValue() < CROWDED_PATIENCE_NANOS) return false;
        oldest.getKey().turnAway();
        return true;
    }

    @Override
    public void close() {
        if (isClosed) return;
        isClosed = true;
        retry.stop();
        listener.close();
        List.copyOf(arrivalTimes.keySet()).forEach(Guest::turnAway);
    }
}
