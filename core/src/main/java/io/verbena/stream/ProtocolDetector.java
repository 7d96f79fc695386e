package io.verbena.stream;

import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.connection.HandshakeReader;
import io.verbena.internal.runtime.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.nio.ByteBuffer;
import java.util.List;

/** Tells from a client's first bytes, or from its silence, which handshake it speaks, if any. */
final class ProtocolDetector implements PendingStream.Step {
    private static final List<Integer> MAGICS = List.of(HandshakeReader.MAGIC, BrpcHello.MAGIC, BrpcHelloV3.MAGIC);

    private final PendingStream opening;
    private final StreamEndpointState shared;

    private ProtocolDetector(PendingStream opening) {
        this.opening = opening;
        this.shared = opening.shared;
    }

    static void begin(PendingStream opening, Sockets.Channel line) {
        StreamEndpointState shared = opening.shared;
        opening.use(line);
        // Where plain TCP would only be turned away, a slow client has all the time there is.
        if (shared.mayUseTcp() && shared.contextOptions.secret().isEmpty())
            opening.patience.start(shared.options.plainTcpDelay());
        else opening.patience.start(Long.MAX_VALUE);
        opening.continueWith(new ProtocolDetector(opening));
    }

    @Override
    public void proceed() throws IOException {
        HandshakeIo courier = opening.courier();
        boolean mayGoOn = opening.patience.isRunning();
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
        opening.patience.stop();
        if (isMagic && isWhole && start.getInt(0) == HandshakeReader.MAGIC) {
            opening.continueWith(new ServerHandshake(opening));
        } else if (shared.contextOptions.secret().isPresent()) {
            throw new ConnectException("This end has a secret, which only a Verbena client can prove");
        } else if (isMagic && isWhole) {
            opening.continueWith(new BrpcServerHandshake(opening));
        } else {
            opening.passedOver.add("the client is plain TCP");
            opening.finishOnTcp(false);
        }
    }
}
