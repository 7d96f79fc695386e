package io.verbena.control;

import static io.verbena.control.CoordinatorMessage.HEADER_BYTES;
import static io.verbena.control.CoordinatorMessage.HEARTBEAT;
import static io.verbena.control.CoordinatorMessage.MAX_BODY_BYTES;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.SequencedMap;

/** Carries {@link CoordinatorMessage}s over TCP, and ends when the other end's heartbeats stop. */
final class CoordinatorMessageLink {
    /** Is not called after {@link #onEnded} or {@link CoordinatorMessageLink#close}. */
    interface Listener {
        void onMessage(CoordinatorMessage message);

        void onEnded(String reason);

        /** The other end has broken the protocol. {@link #onEnded} follows. */
        default void onProtocolError() {}
    }

    private static final Duration HEARTBEAT_PERIOD = Duration.ofSeconds(1);
    private static final int MESSAGES_PER_TURN = 256;

    final Sockets.Channel channel;
    private final Listener listener;
    private final Runnable signal;
    private final EventLoop.Timer heartbeat;

    /** Only the newest message on each topic is queued, so a slow reader costs no more memory than a fast one. */
    private final SequencedMap<Object, CoordinatorMessage> unsent = new LinkedHashMap<>();

    private final ByteBuffer incoming =
            ByteBuffer.allocate(HEADER_BYTES + MAX_BODY_BYTES).limit(HEADER_BYTES);
    private ByteBuffer outgoing = ByteBuffer.allocate(0);
    private int missedHeartbeats;
    private boolean isClosed;

    CoordinatorMessageLink(EventLoop loop, Sockets.Channel channel, Listener listener) {
        this.channel = channel;
        this.listener = listener;
        this.signal = loop.newSignal(this::onReady);
        this.heartbeat = loop.newTimer(this::heartbeat);
        channel.onReady(signal);
        heartbeat.start(HEARTBEAT_PERIOD);
        signal.run();
    }

    void send(Object topic, CoordinatorMessage message) {
        unsent.put(topic, message);
        signal.run();
    }

    /** Silence is counted in heartbeats, so that a pause of this process is not held against the other end. */
    private void heartbeat() {
        if (++missedHeartbeats > ControlPlane.CLAIM_LIFETIME.dividedBy(HEARTBEAT_PERIOD)) {
            end("it has fallen silent");
            return;
        }
        send(HEARTBEAT, new CoordinatorMessage(HEARTBEAT, HandshakeFields.NONE));
        heartbeat.start(HEARTBEAT_PERIOD);
    }

    private void onReady() {
        try {
            if (!isClosed) flush();
            for (int messages = 0; messages < MESSAGES_PER_TURN; messages++) {
                if (isClosed || !receive()) return;
            }
            signal.run();
        } catch (IOException failure) {
            end(String.valueOf(failure.getMessage()));
        } catch (IllegalArgumentException malformed) {
            listener.onProtocolError();
            end(String.valueOf(malformed.getMessage()));
        }
    }

    private void flush() {
        try {
            while (!outgoing.hasRemaining() || channel.write(outgoing)) {
                if (unsent.isEmpty()) return;
                outgoing = unsent.pollFirstEntry().getValue().encode();
            }
        } catch (IOException _) {
            // The other end has gone, but its last messages may say why. Reading finds them, and then the end of the
            // stream.
        }
    }

    /** Returns whether a whole message had arrived. */
    private boolean receive() throws IOException {
        if (!fill()) return false;
        int length = incoming.getChar(1);
        if (length > MAX_BODY_BYTES) throw new IllegalArgumentException("it sent too long a frame");
        incoming.limit(HEADER_BYTES + length);
        if (!fill()) return false;
        var message = new CoordinatorMessage(
                incoming.get(0),
                HandshakeFields.fromBytes(Arrays.copyOfRange(incoming.array(), HEADER_BYTES, incoming.limit())));
        incoming.clear().limit(HEADER_BYTES);
        missedHeartbeats = 0;
        listener.onMessage(message);
        return true;
    }

    private boolean fill() throws IOException {
        if (incoming.hasRemaining() && channel.read(incoming) < 0) throw new EOFException("it closed the connection");
        return !incoming.hasRemaining();
    }

    private void end(String reason) {
        if (isClosed) return;
        close();
        listener.onEnded(reason);
    }

    void close() {
        if (isClosed) return;
        isClosed = true;
        heartbeat.stop();
        try {
            flush();
        } finally {
            channel.close();
        }
    }
}
