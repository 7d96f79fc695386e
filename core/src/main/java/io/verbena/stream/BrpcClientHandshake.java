package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/** The connecting side of brpc's handshake. Without a queue pair to offer it sends no hello, and is plain TCP. */
final class BrpcClientHandshake implements PendingStream.Step {
    private final PendingStream opening;
    private final int layout;
    private boolean hasGreeted;
    private boolean hasDecided;

    BrpcClientHandshake(PendingStream opening, InetAddress server, int layout) {
        this.opening = opening;
        this.layout = layout;
        Adapter adapter = BrpcHello.adapterOf(opening.shared).orElse(null);
        try {
            if (adapter == null) opening.passedOver.add("this end has no device for brpc");
            else opening.tryTowards(server, adapter, true);
        } catch (RdmaException | IllegalArgumentException failure) {
            opening.passOver(String.valueOf(adapter), failure.getMessage());
        }
    }

    @Override
    public void proceed() throws IOException {
        HandshakeIo courier = opening.courier();
        RdmaDataPath attempt = opening.attempt();
        if (attempt != null && !hasDecided) {
            if (!hasGreeted) courier.send(BrpcHello.of(layout, attempt).toBytes());
            hasGreeted = true;
            BrpcHello answer = courier.flush() ? BrpcHello.receive(courier) : null;
            if (answer == null) return;
            decide(attempt, answer);
        }
        if (!courier.flush()) return;
        if (opening.attempt() != null) opening.finishOnRdma();
        else opening.finishOnTcp(false);
    }

    private void decide(RdmaDataPath attempt, BrpcHello answer) throws IOException {
        hasDecided = true;
        try {
            answer.connect(attempt);
        } catch (RdmaException | IllegalArgumentException failure) {
            opening.passOver(attempt.adapter, failure.getMessage());
            opening.checkMayUseTcp();
        }
        opening.courier()
                .send(ByteBuffer.allocate(BrpcHello.ACKNOWLEDGEMENT_BYTES)
                        .putInt(opening.attempt() != null ? BrpcHello.USE_RDMA : 0)
                        .array());
    }
}
