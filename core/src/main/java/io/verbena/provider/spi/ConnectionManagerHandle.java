package io.verbena.provider.spi;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A provider's connection manager. One thread at a time uses it, its listeners and its connections. */
public interface ConnectionManagerHandle extends EventSource<ConnectionEvent> {
    /** Port 0 stands for any free port. The listener may refuse callers while it has {@code backlog} half-open connections. */
    ListenerHandle listen(InetSocketAddress local, int backlog);

    /** Begins to connect. The {@code source} is null if this host's routes are to choose it. */
    ConnectionHandle connect(@Nullable InetAddress source, InetSocketAddress remote, ConnectionParameters own);

    /** Returns what to check when a peer has not answered, as whole sentences. */
    String timeoutRemedy();

    /** Returns the time after which {@link #next} has work to do even if nothing wakes a poller. */
    default long nanosUntilDue() {
        return Long.MAX_VALUE;
    }

    /** Lets time pass in the simulator. */
    default void onEmptyPoll() {}
}
