package io.verbena.stream;

import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.InboundHandshake;
import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.util.List;

/** Tells from a client's first bytes, or from its silence, which handshake it speaks, if any. */
final class ProtocolDetector implements PendingStream.Step {
    private static final List<Integer> MAGICS = List.of(HandshakeMessage.MAGIC, BrpcHello.MAGIC, BrpcHelloV3.MAGIC);

    private final PendingStream pending;
    private final StreamEndpointState shared;

    private final HandshakeBacklog handshakes;
    private final HandshakeBacklog.Slot slot;

    private ProtocolDetector(PendingStream pending, HandshakeBacklog handshakes) {
        this.pending = pending;
        this.shared = pending.shared;
        this.handshakes = handshakes;
        this.slot = handshakes.add(pending);
        pending.onEnded(slot::leave);
    }

    static void begin(PendingStream pending, Sockets.Channel socket, HandshakeBacklog handshakes) {
        StreamEndpointState shared = pending.shared;
        var detector = new ProtocolDetector(pending, handshakes);
        pending.use(socket);
        // Only a Verbena client can prove a secret.
        if (shared.contextOptions.secret().isPresent()) {
            detector.acceptVerbena();
            return;
        }
        // If plain TCP would only be turned away, a slow client may take the whole connect timeout.
        pending.stepDeadline.start(
                shared.mayUseTcp() ? shared.options.plainTcpDelay().toNanos() : Long.MAX_VALUE);
        pending.continueWith(detector);
    }

    private void acceptVerbena() {
        HandshakeIo io = pending.io();
        ConnectionOwner owner = pending.handOver(
                failure -> pending.fail(StreamErrors.causedBy(new ConnectException(failure.getMessage()), failure)));
        slot.leave();
        var connection = new InboundHandshake(shared.handshakes, owner, handshakes);
        pending.onEnded(connection::cancel);
        pending.continueWith(connection::poll);
        connection.accept(io);
    }

    @Override
    public void proceed() throws IOException {
        HandshakeIo io = pending.io();
        boolean mayGoOn = pending.stepDeadline.isRunning();
        try {
            var _ = io.fill(Integer.BYTES);
        } catch (EOFException _) {
            mayGoOn = false;
        }
        ByteBuffer start = io.received();
        boolean isMagic = MAGICS.stream().anyMatch(io::mayBeginWith);
        boolean isWhole = start.limit() == Integer.BYTES;
        if (isMagic && !isWhole && mayGoOn) return;
        pending.stepDeadline.stop();
        if (isMagic && isWhole && start.getInt(0) == HandshakeMessage.MAGIC) {
            acceptVerbena();
        } else if (isMagic && isWhole) {
            pending.continueWith(new BrpcServerHandshake(pending));
        } else {
            pending.passedOver.add("the client is plain TCP");
            pending.finishOnPlainTcp();
        }
    }
}
