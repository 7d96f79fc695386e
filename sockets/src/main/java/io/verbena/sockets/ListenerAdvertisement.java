package io.verbena.sockets;

import java.net.InetSocketAddress;
import java.net.ServerSocket;
import org.jspecify.annotations.Nullable;

/** Advertises one listener from its bind to its close, which may come on another thread and in either order. */
final class ListenerAdvertisement {
    private final SocketUpgrader upgrader;
    private @Nullable Runnable withdraw;
    private boolean hasEnded;

    ListenerAdvertisement(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
    }

    synchronized void begin(ServerSocket bound) {
        if (!hasEnded) withdraw = upgrader.onListening((InetSocketAddress) bound.getLocalSocketAddress());
    }

    synchronized void end() {
        if (withdraw != null && !hasEnded) withdraw.run();
        hasEnded = true;
    }
}
