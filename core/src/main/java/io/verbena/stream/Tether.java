package io.verbena.stream;

import io.verbena.site.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;

/** The TCP connection beside a stream that is on RDMA. It carries no data, and its end ends the stream. */
final class Tether {
    enum State {
        OPEN,
        ENDED,
        RESET,
        /** A brpc peer has sent bytes. */
        MISUSED
    }

    private static final int MOST_BYTES_PER_LOOK = 256;

    final Sockets.Channel line;
    private final boolean isBrpc;
    private final long keepAliveNanos;
    private long keptAliveAt;
    private State state = State.OPEN;

    Tether(Sockets.Channel line, boolean isBrpc, Hub hub) {
        this.line = line;
        this.isBrpc = isBrpc;
        this.keepAliveNanos = hub.options.keepAliveInterval().toNanos();
        this.keptAliveAt = hub.loop.now();
        // brpc takes no bytes, so there the system's probes must do.
        if (isBrpc) line.keepAlive(hub.shared.peerTimeout());
    }

    State state() {
        return state;
    }

    /** What a Verbena peer sends means nothing but that it is there. */
    State look() {
        if (state != State.OPEN) return state;
        try {
            long read = line.tryRead(ByteBuffer.allocate(MOST_BYTES_PER_LOOK));
            if (read < 0) state = State.ENDED;
            else if (read > 0 && isBrpc) state = State.MISUSED;
            else line.awaitReadable();
        } catch (IOException _) {
            state = State.RESET;
        }
        return state;
    }

    void keepAlive(long now) {
        if (isBrpc || now - keptAliveAt < keepAliveNanos) return;
        keptAliveAt = now;
        try {
            var _ = line.tryWrite(ByteBuffer.allocate(1));
        } catch (IOException _) {
            // The next look finds the end.
        }
    }
}
