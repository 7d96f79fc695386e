package io.verbena.stream;

import io.verbena.internal.connection.HandshakeIo;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.BitSet;

/**
 * Version 3 of brpc's hello: {@code RDM3}, a size (4 bytes, big-endian), and a protobuf message whose fields 1 to 6 are
 * required. Verbena only recognises and declines it, so that the client goes on over TCP.
 */
final class BrpcHelloV3 {
    static final int MAGIC = 0x5244_4D33;

    private static final int PREFIX_BYTES = 8;
    private static final int MAX_BYTES = 8192;
    private static final int LAST_REQUIRED_FIELD = 6;
    private static final int GID_FIELD = 5;

    // Protobuf's wire types.
    private static final int VARINT = 0;
    private static final int EIGHT_BYTES = 1;
    private static final int DELIMITED = 2;
    private static final int FOUR_BYTES = 5;
    private static final int TYPE_BITS = 3;

    private BrpcHelloV3() {}

    /** Returns a hello whose fields are all 0 or empty, which no client accepts. */
    static byte[] refusal() {
        ByteBuffer target = ByteBuffer.allocate(PREFIX_BYTES + 2 * LAST_REQUIRED_FIELD)
                .putInt(MAGIC)
                .putInt(2 * LAST_REQUIRED_FIELD);
        for (int field = 1; field <= LAST_REQUIRED_FIELD; field++) {
            target.put((byte) (field << TYPE_BITS | (field == GID_FIELD ? DELIMITED : VARINT)))
                    .put((byte) 0);
        }
        return target.array();
    }

    /** Reads the hello and drops it. Returns false until all of it has arrived. */
    static boolean skip(HandshakeIo io) throws IOException {
        if (!io.fill(PREFIX_BYTES)) return false;
        int size = io.received().getInt(Integer.BYTES);
        if (size < 1 || size > MAX_BYTES)
            throw new ProtocolException("its hello claims " + Integer.toUnsignedString(size) + " bytes");
        if (!io.fill(PREFIX_BYTES + size)) return false;
        if (!isWellFormed(ByteBuffer.wrap(io.take()).position(PREFIX_BYTES)))
            throw new ProtocolException("its hello cannot be parsed");
        return true;
    }

    private static boolean isWellFormed(ByteBuffer message) {
        var missing = new BitSet();
        missing.set(1, LAST_REQUIRED_FIELD + 1);
        try {
            while (message.hasRemaining()) {
                long tag = varint(message);
                int type = (int) tag & ((1 << TYPE_BITS) - 1);
                if (type == VARINT) {
                    var _ = varint(message);
                } else {
                    long length = type == DELIMITED
                            ? varint(message)
                            : type == EIGHT_BYTES ? Long.BYTES : type == FOUR_BYTES ? Integer.BYTES : -1;
                    if (length < 0 || length > message.remaining()) return false;
                    message.position(message.position() + (int) length);
                }
                missing.clear((int) Math.min(tag >>> TYPE_BITS, LAST_REQUIRED_FIELD + 1));
            }
        } catch (BufferUnderflowException _) {
            return false;
        }
        return missing.isEmpty();
    }

    private static long varint(ByteBuffer source) {
        long value = 0;
        for (int shift = 0; shift < Long.SIZE; shift += 7) {
            byte next = source.get();
            value |= (next & 0x7FL) << shift;
            if (next >= 0) return value;
        }
        throw new BufferUnderflowException();
    }
}
