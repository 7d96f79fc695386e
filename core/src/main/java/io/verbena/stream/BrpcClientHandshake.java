package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;

/** The connecting side of brpc's handshake. Without a queue pair to offer it sends no hello, and is plain TCP. */
final class BrpcClientHandshake implements PendingStream.Step {
    private final PendingStream pending;
    private final int layout;
    private boolean hasSentHello;

    BrpcClientHandshake(PendingStream pending, InetAddress server, int layout) {
        this.pending = pending;
        this.layout = layout;
        pending.passedOver.clear();
        BrpcHello.adapterOf(pending.shared)
                .ifPresentOrElse(
                        adapter -> openChannel(server, adapter),
                        () -> pending.passedOver.add("this end has no device for brpc"));
    }

    private void openChannel(InetAddress server, Adapter adapter) {
        try {
            var _ = pending.openChannel(server, adapter);
        } catch (RdmaException | IllegalArgumentException failure) {
            pending.passOver(adapter, failure.getMessage());
        }
    }

    @Override
    public void proceed() throws IOException {
        VerbsFrameChannel offered = pending.channel();
        if (offered != null) {
            if (!hasSentHello)
                pending.io()
                        .send(BrpcHello.of(layout, offered, pending.shared.options)
                                .toBytes());
            hasSentHello = true;
            BrpcHello answer = BrpcHello.receive(pending.io());
            if (answer == null) return;
            decide(offered.adapter(), answer);
        }
        if (pending.channel() != null) pending.finishOnRdma();
        else pending.finishOnPlainTcp();
    }

    private void decide(Adapter adapter, BrpcHello answer) throws IOException {

        try {
            pending.connect(answer);
        } catch (RdmaException | IllegalArgumentException failure) {
            pending.passOver(adapter, failure.getMessage());
            pending.checkMayUseTcp();
        }
        pending.io()
                .send(ByteBuffer.allocate(BrpcHello.ACKNOWLEDGEMENT_BYTES)
                        .putInt(pending.channel() != null ? BrpcHello.USE_RDMA : 0)
                        .array());
    }
}
