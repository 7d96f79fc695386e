package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/** The connecting side of brpc's handshake. Without a queue pair to offer it sends no hello, and is plain TCP. */
final class BrpcClientHandshake implements PendingStream.Step {
    private final PendingStream opening;
    private final int layout;
    private boolean hasGreeted;

    BrpcClientHandshake(PendingStream opening, InetAddress server, int layout) {
        this.opening = opening;
        this.layout = layout;
        opening.passedOver.clear();
        BrpcHello.adapterOf(opening.shared)
                .ifPresentOrElse(
                        adapter -> openChannel(server, adapter),
                        () -> opening.passedOver.add("this end has no device for brpc"));
    }

    private void openChannel(InetAddress server, Adapter adapter) {
        try {
            var _ = opening.openChannel(server, adapter);
        } catch (RdmaException | IllegalArgumentException failure) {
            opening.passOver(adapter, failure.getMessage());
        }
    }

    @Override
    public void proceed() throws IOException {
        VerbsFrameChannel offered = opening.channel();
        if (offered != null) {
            if (!hasGreeted)
                opening.io()
                        .send(BrpcHello.of(layout, offered, opening.shared.options)
                                .toBytes());
            hasGreeted = true;
            BrpcHello answer = BrpcHello.receive(opening.io());
            if (answer == null) return;
            decide(offered.adapter(), answer);
        }
        if (opening.channel() != null) opening.finishOnRdma();
        else opening.finishOnPlainTcp();
    }

    private void decide(Adapter adapter, BrpcHello answer) throws IOException {

        try {
            opening.connect(answer);
        } catch (RdmaException | IllegalArgumentException failure) {
            opening.passOver(adapter, failure.getMessage());
            opening.checkMayUseTcp();
        }
        opening.io()
                .send(ByteBuffer.allocate(BrpcHello.ACKNOWLEDGEMENT_BYTES)
                        .putInt(opening.channel() != null ? BrpcHello.USE_RDMA : 0)
                        .array());
    }
}
