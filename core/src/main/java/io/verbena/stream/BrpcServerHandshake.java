package io.verbena.stream;

import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.HandshakeIo;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The listening side of brpc's handshake. It answers in the client's own version. */
final class BrpcServerHandshake implements PendingStream.Step {
    private final PendingStream pending;
    private final HandshakeIo io;
    private final boolean isThirdVersion;
    private @Nullable BrpcHello hello;
    private boolean hasAnswered;

    /** The first four bytes of the client's hello must have been received. */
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
        if (!wantsRdma) {
            pending.passOverChannel("the client declines");
            pending.finishOnPlainTcp();
        } else if (pending.channel() != null) {
            pending.finishOnRdma();
        } else {
            throw new ProtocolException("it chose RDMA, which this end had declined");
        }
    }

    private boolean decline() throws IOException {
        if (!BrpcHelloV3.skip(io)) return false;
        pending.passedOver.add("the client speaks version 3 of brpc's hello; give it version 2");
        io.send(BrpcHelloV3.refusal());
        return true;
    }

    private boolean answer() throws IOException {
        if (hello == null) {
            hello = BrpcHello.receive(io);
            if (hello == null) return false;
            pending.openBrpcChannel(io.socket.remoteAddress());
        }
        if (!pending.tryResolve(hello)) return false;
        pending.connect(hello);
        VerbsFrameChannel channel = pending.channel();
        int layout = hello.layout();
        BrpcHello answer =
                channel == null ? BrpcHello.refusal(layout) : BrpcHello.of(layout, channel, pending.shared.options);
        io.send(answer.toBytes());
        return true;
    }
}
