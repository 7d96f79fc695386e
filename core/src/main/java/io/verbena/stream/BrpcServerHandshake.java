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
    private final PendingStream opening;
    private final HandshakeIo courier;
    private final boolean isThirdVersion;
    private boolean hasAnswered;

    /** The magic has come. */
    BrpcServerHandshake(PendingStream opening) {
        this.opening = opening;
        this.courier = opening.io();
        this.isThirdVersion = courier.received().getInt(0) == BrpcHelloV3.MAGIC;
    }

    @Override
    public void proceed() throws IOException {
        if (!hasAnswered) hasAnswered = isThirdVersion ? decline() : answer();
        if (!hasAnswered || !courier.fill(BrpcHello.ACKNOWLEDGEMENT_BYTES)) return;
        boolean wantsRdma = (ByteBuffer.wrap(courier.take()).getInt() & BrpcHello.USE_RDMA) != 0;
        VerbsFrameChannel attempt = opening.channel();
        if (wantsRdma) {
            if (attempt == null) throw new ProtocolException("it chose RDMA, which this end had declined");
            opening.finishOnRdma();
            return;
        }
        if (attempt != null) opening.passOver(attempt.adapter(), "the client declines");
        opening.finishOnPlainTcp();
    }

    private boolean decline() throws IOException {
        if (!BrpcHelloV3.skip(courier)) return false;
        opening.passedOver.add("the client speaks version 3 of brpc's hello; give it version 2");
        courier.send(BrpcHelloV3.refusal());
        return true;
    }

    private boolean answer() throws IOException {
        BrpcHello hello = BrpcHello.receive(courier);
        if (hello == null) return false;
        BrpcHello.adapterOf(opening.shared)
                .ifPresentOrElse(
                        adapter -> meet(hello, adapter),
                        () -> opening.passedOver.add("this end has no device for brpc"));
        VerbsFrameChannel attempt = opening.channel();
        courier.send((attempt == null
                        ? BrpcHello.refusal(hello.layout())
                        : BrpcHello.of(hello.layout(), attempt, opening.shared.options))
                .toBytes());
        return true;
    }

    private void meet(BrpcHello hello, Adapter adapter) {
        try {
            var _ = opening.openChannel(courier.socket.remoteAddress(), adapter);
            opening.connect(hello);
        } catch (RdmaException | IllegalArgumentException failure) {
            opening.passOver(adapter, failure.getMessage());
        }
    }
}
