package io.verbena.stream;

import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.HandshakeTable;
import io.verbena.internal.connection.InboundConnection;
import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.util.List;

/** Tells from a client's first bytes, or from its silence, which handshake it speaks, if any. */
final class ProtocolDetector implements PendingStream.Step {
    private static final List<Integer> MAGICS = List.of(HandshakeMessage.MAGIC, BrpcHello.MAGIC, BrpcHelloV3.MAGIC);

    private final PendingStream opening;
    private final StreamEndpointState shared;

    private final HandshakeTable handshakes;
    private final HandshakeTable.Slot slot;

    private ProtocolDetector(PendingStream opening, HandshakeTable handshakes) {
        this.opening = opening;
        this.shared = opening.shared;
        this.handshakes = handshakes;
        this.slot = handshakes.add(opening);
        opening.onEnded(slot::leave);
    }

    static void begin(PendingStream opening, Sockets.Channel socket, HandshakeTable handshakes) {
        StreamEndpointState shared = opening.shared;
        var detector = new ProtocolDetector(opening, handshakes);
        opening.use(socket);
        // Only a Verbena client can prove a secret.
        if (shared.contextOptions.secret().isPresent()) {
            detector.acceptVerbena();
            return;
        }
        // Where plain TCP would only be turned away, a slow client has all the time there is.
        opening.stepDeadline.start(
                shared.mayUseTcp() ? shared.options.plainTcpDelay().toNanos() : Long.MAX_VALUE);
        opening.continueWith(detector);
    }

    private void acceptVerbena() {
        HandshakeIo io = opening.io();
        ConnectionOwner owner = opening.handOver(
                failure -> opening.fail(StreamErrors.causedBy(new ConnectException(failure.getMessage()), failure)));
        slot.leave();
        var connection = new InboundConnection(shared.handshakes, owner, handshakes);
        opening.onEnded(connection::cancel);
        opening.continueWith(connection::poll);
        connection.accept(io);
    }

    @Override
    public void proceed() throws IOException {
        HandshakeIo courier = opening.io();
        boolean mayGoOn = opening.stepDeadline.isRunning();
        try {
            var _ = courier.fill(Integer.BYTES);
        } catch (EOFException _) {
            mayGoOn = false;
        }
        ByteBuffer start = courier.received();
        boolean isMagic = MAGICS.stream()
                .anyMatch(magic -> ByteBuffer.allocate(Integer.BYTES)
                        .putInt(0, magic)
                        .limit(start.limit())
                        .equals(start));
        boolean isWhole = start.limit() == Integer.BYTES;
        if (isMagic && !isWhole && mayGoOn) return;
        opening.stepDeadline.stop();
        if (isMagic && isWhole && start.getInt(0) == HandshakeMessage.MAGIC) {
            acceptVerbena();
        } else if (isMagic && isWhole) {
            opening.continueWith(new BrpcServerHandshake(opening));
        } else {
            opening.passedOver.add("the client is plain TCP");
            opening.finishOnPlainTcp();
        }
    }
}
