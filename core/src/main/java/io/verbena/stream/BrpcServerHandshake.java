package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/** The listening side of brpc's handshake. It answers in the client's own version. */
final class BrpcServerHandshake implements PendingStream.Step {
    private final PendingStream pending;
    private final HandshakeIo io;
    private final boolean isThirdVersion;
    private boolean hasAnswered;

    /** The magic has come. */
    BrpcServerHandshake(PendingStream pending) {
        this.pending = pending;
        this.io = pending.io();
        this.isThirdVersion = io.received().getInt(0) == BrpcHelloV3.MAGIC;
    }

    @Override
    public void proceed() throws IOException {
        if (!hasAnswered) hasAnswered = isThirdVersion ? decline() : answer();
        if (!hasAnswered || !io.fill(BrpcHello.ACKNOWLEDGEMENT_BYTES)) return;
        boolean wantsRdma = (ByteBuffer.wrap(io.take()).getInt() & BrpcHello.USE_RDMA) != 0;
        VerbsFrameChannel attempt = pending.channel();
        if (wantsRdma) {
            if (attempt == null) throw new ProtocolException("it chose RDMA, which this end had declined");
            pending.finishOnRdma();
            return;
        }
        if (attempt != null) pending.passOver(attempt.adapter(), "the client declines");
        pending.finishOnPlainTcp();
    }

    private boolean decline() throws IOException {
        if (!BrpcHelloV3.skip(io)) return false;
        pending.passedOver.add("the client speaks version 3 of brpc's hello; give it version 2");
        io.send(BrpcHelloV3.refusal());
        return true;
    }

    private boolean answer() throws IOException {
        BrpcHello hello = BrpcHello.receive(io);
        if (hello == null) return false;
        BrpcHello.adapterOf(pending.shared)
                .ifPresentOrElse(
                        adapter -> meet(hello, adapter),
                        () -> pending.passedOver.add("this end has no device for brpc"));
        VerbsFrameChannel attempt = pending.channel();
        io.send((attempt == null
                        ? BrpcHello.refusal(hello.layout())
                        : BrpcHello.of(hello.layout(), attempt, pending.shared.options))
                .toBytes());
        return true;
    }

    private void meet(BrpcHello hello, Adapter adapter) {
        try {
            var _ = pending.openChannel(io.socket.remoteAddress(), adapter);
            pending.connect(hello);
        } catch (RdmaException | IllegalArgumentException failure) {
            pending.passOver(adapter, failure.getMessage());
        }
    }
}
