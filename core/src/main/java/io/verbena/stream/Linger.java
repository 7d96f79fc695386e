package io.verbena.stream;

import io.verbena.link.Loop;
import io.verbena.site.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A closed stream's TCP connection, whose peer has not sent its marker yet. If that found the socket closed, the system
 * would reset the connection, and drop what it had still to send.
 */
final class Linger {
    private final Hub hub;
    private final Sockets.Channel line;
    private final Loop.Timer deadline;

    /** More than a marker is data, which resets the connection as it would any other. */
    private final ByteBuffer rest = ByteBuffer.allocate(Frames.HEADER_BYTES + 1);

    Linger(Hub hub, Sockets.Channel line) {
        this.hub = hub;
        this.line = line;
        this.deadline = hub.loop.newTimer(this::close);
    }

    void begin() {
        hub.lingering.add(this);
        deadline.start(hub.options.closeTimeout());
        line.onReady(hub.loop.newSignal(this::look));
        line.shutdownOutput();
        look();
    }

    void look() {
        try {
            if (deadline.isRunning() && (line.read(rest) < 0 || !rest.hasRemaining())) close();
        } catch (IOException _) {
            close();
        }
    }

    void close() {
        deadline.stop();
        if (hub.lingering.remove(this)) line.close();
    }
}
