package io.verbena.stream;

import io.verbena.base.Gid;
import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * brpc's hello. Big-endian: {@code RDMA}, the length of it all (2), the versions of the hello and of the data path (2
 * each), the block size (4, or 2 in version 1), the sizes of the send and the receive queue (2 each), LID (2), GID (16)
 * and queue pair number (4).
 *
 * @param layout 1 for 38 bytes, or 2 for 40
 * @param acceptsRdma whether both versions are the ones that go with the layout; a refusal has others
 */
record BrpcHello(int layout, boolean acceptsRdma, StreamQueueSizes sizes, int lid, Gid gid, int number) {
    static final int MAGIC = 0x5244_4D41;
    static final int ACKNOWLEDGEMENT_BYTES = 4;
    static final int USE_RDMA = 1;

    private static final int IMPLEMENTATION_VERSION = 1;
    private static final int PREFIX_BYTES = 6;
    private static final int OLD_BYTES = 38;
    private static final int BYTES = 40;
    private static final int MAX_BYTES = 4096;

    /** brpc keeps a header in each block, and announces only the size of the rest. */
    private static final int BLOCK_HEADER_BYTES = 32;

    private static final int MAX_OLD_BLOCK_BYTES = (64 << 10) - BLOCK_HEADER_BYTES;

    static BrpcHello of(int layout, VerbsFrameChannel channel, StreamOptions options) {
        StreamQueueSizes own = StreamQueueSizes.of(channel, options);
        QueuePairAddress address = channel.address();
        long block =
                Math.min(own.blockBytes() - BLOCK_HEADER_BYTES, layout == 1 ? MAX_OLD_BLOCK_BYTES : Integer.MAX_VALUE);
        return new BrpcHello(
                layout,
                true,
                new StreamQueueSizes(block, own.sendDepth(), own.receiveDepth()),
                address.lid(),
                address.gid(),
                address.number());
    }

    static BrpcHello refusal(int layout) {
        return new BrpcHello(layout, false, new StreamQueueSizes(0, 0, 0), 0, Gid.ZERO, 0);
    }

    byte[] toBytes() {
        int length = layout == 1 ? OLD_BYTES : BYTES;
        ByteBuffer target = ByteBuffer.allocate(length)
                .putInt(MAGIC)
                .putChar((char) length)
                .putChar((char) (acceptsRdma ? layout : 0))
                .putChar((char) (acceptsRdma ? IMPLEMENTATION_VERSION : 0));
        if (layout == 1) target.putChar((char) sizes.blockBytes());
        else target.putInt((int) sizes.blockBytes());
        return target.putChar((char) sizes.sendDepth())
                .putChar((char) sizes.receiveDepth())
                .putChar((char) lid)
                .put(gid.toBytes())
                .putInt(number)
                .array();
    }

    /** Returns the peer's hello, or null until all of it has arrived. Bytes beyond the known fields are skipped. */
    static @Nullable BrpcHello receive(HandshakeIo io) throws IOException {
        if (!io.fill(Integer.BYTES)) return null;
        if (io.received().getInt(0) != MAGIC) throw new ProtocolException("it does not speak brpc's handshake");
        if (!io.fill(PREFIX_BYTES)) return null;
        int length = io.received().getChar(Integer.BYTES);
        if (length != OLD_BYTES && (length < BYTES || length > MAX_BYTES))
            throw new ProtocolException("its hello claims " + length + " bytes");
        if (!io.fill(length)) return null;
        ByteBuffer source = ByteBuffer.wrap(io.take()).position(PREFIX_BYTES);
        int layout = length == OLD_BYTES ? 1 : 2;
        int helloVersion = source.getChar();
        int implementationVersion = source.getChar();
        long block = layout == 1 ? source.getChar() : Integer.toUnsignedLong(source.getInt());
        return new BrpcHello(
                layout,
                helloVersion == layout && implementationVersion == IMPLEMENTATION_VERSION,
                new StreamQueueSizes(block, source.getChar(), source.getChar()),
                source.getChar(),
                Gid.of(source.getLong(), source.getLong()),
                source.getInt());
    }

    /**
     * Connects the channel to this hello's sender, or throws {@link RdmaException} or {@link IllegalArgumentException}.
     */
    void connect(VerbsFrameChannel channel) {
        if (!acceptsRdma) throw new IllegalArgumentException("the peer declines, or has an unknown version");
        sizes.check();
        QueuePairAddress peer =
                channel.address().toBuilder().lid(lid).gid(gid).number(number).build();
        channel.connectBy(pair -> connect(pair, peer));
    }

    /** The hello has no PSN and no MTU, so brpc fixes them. */
    private static void connect(RcQueuePair pair, QueuePairAddress peer) {
        QueuePairOptions options = pair.options();
        pair.modify(
                QueuePairState.RTR,
                QueuePairAttributes.builder()
                        .route(pair.routeTo(peer))
                        .pathMtu(Mtu.MTU_1024)
                        .destinationQueuePair(peer.number())
                        .receivePsn(0)
                        .responderReadDepth(0)
                        .minRnrTimer(options.minRnrTimer())
                        .build());
        pair.modify(
                QueuePairState.RTS,
                QueuePairAttributes.builder()
                        .sendPsn(0)
                        .requesterReadDepth(0)
                        .timeout(options.timeout())
                        .retryCount(options.retryCount())
                        .rnrRetryCount(options.rnrRetryCount())
                        .build());
    }
}
