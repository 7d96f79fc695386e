package io.verbena.stream;

import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.HandshakeIo;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The connecting side of brpc's handshake. A client with no queue pair to offer sends no hello, and uses plain TCP. */
final class BrpcClientHandshake implements PendingStream.Step {
    private final PendingStream pending;
    private final int layout;
    private boolean hasSentHello;
    private @Nullable BrpcHello answer;

    BrpcClientHandshake(PendingStream pending, InetAddress server, int layout) {
        this.pending = pending;
        this.layout = layout;
        pending.passedOver.clear();
        pending.openBrpcChannel(server);
    }

    @Override
    public void proceed() throws IOException {
        VerbsFrameChannel offered = pending.channel();
        if (offered == null) {
            pending.finishOnPlainTcp();
            return;
        }
        HandshakeIo io = pending.io();
        if (!hasSentHello)
            io.send(BrpcHello.of(layout, offered, pending.shared.options).toBytes());
        hasSentHello = true;
        if (answer == null) answer = BrpcHello.receive(io);
        if (answer == null || !pending.tryResolve(answer)) return;
        pending.connect(answer);
        boolean isOnRdma = pending.channel() != null;
        if (!isOnRdma) pending.checkMayUseTcp();
        ByteBuffer acknowledgement = ByteBuffer.allocate(BrpcHello.ACKNOWLEDGEMENT_BYTES);
        io.send(acknowledgement.putInt(isOnRdma ? BrpcHello.USE_RDMA : 0).array());
        if (isOnRdma) pending.finishOnRdma();
        else pending.finishOnPlainTcp();
    }
}
