package io.verbena.internal.connection;

import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;

/**
 * A handshake's TCP connection that stays open beside a channel on another path. The socket closes when the peer aborts
 * or its process ends, which a channel on a NIC or on {@code udp} would notice only after the peer timeout.
 */
public final class LivenessSocket {
    /** A byte this often keeps proxies and NAT from dropping the connection as idle. */
    private static final Duration HEARTBEAT = Duration.ofSeconds(15);

    private final Sockets.Channel socket;
    private final Runnable onPeerGone;
    private final EventLoop.Timer heartbeat;
    private final ByteBuffer discarded = ByteBuffer.allocate(256);
    private boolean isClosed;

    /** @param onPeerGone runs at most once, in a later poll */
    public LivenessSocket(EventLoop loop, Sockets.Channel socket, Runnable onPeerGone) {
        this.socket = socket;
        this.onPeerGone = onPeerGone;
        this.heartbeat = loop.newTimer(this::sendHeartbeat);
        Runnable signal = loop.newSignal(this::read);
        socket.onReady(signal);
        signal.run();
        heartbeat.start(HEARTBEAT);
    }

    private void read() {
        if (isClosed) return;
        try {
            if (socket.tryRead(discarded.clear()) < 0) onEnded();
            else socket.awaitReadable();
        } catch (IOException _) {
            onEnded();
        }
    }

    private void sendHeartbeat() {
        heartbeat.start(HEARTBEAT);
        try {
            var _ = socket.tryWrite(ByteBuffer.allocate(1));
        } catch (IOException _) {
            onEnded();
        }
    }

    private void onEnded() {
        close();
        onPeerGone.run();
    }

    public void close() {
        if (isClosed) return;
        isClosed = true;
        heartbeat.stop();
        socket.close();
    }
}
