package io.verbena.spark;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * The wire format of a block request and its replies, big-endian. Each message begins with the version (1 byte), its
 * kind (1) and a count of blocks (2).
 *
 * <pre>
 * request  limit (4), offset (8); for each block: shuffle (4), map (8), start partition (4), end partition (4)
 * bytes    for each block: its whole size (8); then the bytes that were asked for
 * refusal  the reason, in UTF-8
 * </pre>
 */
final class ShuffleProtocol {
    static final int MAX_MESSAGE_BYTES = 1 << 20;

    /** The limit keeps a request small enough to be sent eagerly. */
    static final int MAX_BLOCKS = 400;

    /** Leaves room for the header and the block sizes, so that a full reply fits one 1 MiB pool buffer. */
    static final int MAX_CHUNK_BYTES = MAX_MESSAGE_BYTES - 4096;

    private static final byte VERSION = 1;
    private static final byte REQUEST = 1;
    private static final byte BYTES = 2;
    private static final byte REFUSAL = 3;

    /** Matches the characters with which a peer could forge a line in the log. */
    private static final String UNPRINTABLE = "[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]";

    private static final int HEADER_BYTES = 4;
    private static final int RANGE_BYTES = 12;
    private static final int BLOCK_BYTES = 20;
    private static final int MAX_REASON_CHARACTERS = 1000;

    private ShuffleProtocol() {}

    /** The other executor is healthy, but refuses this request. */
    static final class RefusedException extends IOException {
        private static final long serialVersionUID = 1;

        RefusedException(String reason) {
            super(reason);
        }
    }

    /** Asks for up to {@code limit} bytes of the concatenated blocks, starting at {@code offset}. */
    record BlockRequest(List<ShuffleBlock> blocks, long offset, int limit) {
        byte[] toBytes() {
            ByteBuffer out = ByteBuffer.allocate(HEADER_BYTES + RANGE_BYTES + blocks.size() * BLOCK_BYTES);
            putHeader(out, REQUEST, blocks.size()).putInt(limit).putLong(offset);
            for (ShuffleBlock block : blocks) {
                out.putInt(block.shuffle()).putLong(block.map());
                out.putInt(block.startPartition()).putInt(block.endPartition());
            }
            return out.array();
        }

        static BlockRequest parse(byte[] bytes) throws ProtocolException {
            ByteBuffer in = ByteBuffer.wrap(bytes);
            check(kindOf(in) == REQUEST, "is no request");
            int count = in.getChar();
            check(count <= MAX_BLOCKS && in.remaining() == RANGE_BYTES + count * BLOCK_BYTES, "has the wrong length");
            int limit = in.getInt();
            long offset = in.getLong();
            check(offset >= 0 && limit >= 0 && limit <= MAX_CHUNK_BYTES, "asks for an impossible range");
            List<ShuffleBlock> blocks = new ArrayList<>(count);
            while (in.hasRemaining()) {
                var block = new ShuffleBlock(in.getInt(), in.getLong(), in.getInt(), in.getInt());
                check(
                        block.startPartition() >= 0 && block.startPartition() < block.endPartition(),
                        "names no partition");
                blocks.add(block);
            }
            return new BlockRequest(blocks, offset, limit);
        }

        /** Returns the offset in the reply at which the blocks' bytes begin. */
        int payloadOffset() {
            return HEADER_BYTES + blocks.size() * Long.BYTES;
        }

        /** Returns the length of the reply's payload, given the blocks' sizes. */
        int length(long[] sizes) throws ProtocolException {
            long total = 0;
            for (long size : sizes) {
                total += size;
                check(size >= 0 && total >= 0, "has an impossible size");
            }
            check(offset <= total, "asks for bytes beyond its blocks");
            return (int) Math.min(limit, total - offset);
        }

        /** Validates a reply to this request, including its length, and returns the block sizes that it states. */
        long[] parseReplySizes(MemorySegment reply) throws IOException {
            ByteBuffer in = reply.asByteBuffer();
            byte kind = kindOf(in);
            if (kind == REFUSAL)
                throw new RefusedException(
                        new String(reply.asSlice(HEADER_BYTES).toArray(JAVA_BYTE), UTF_8).replaceAll(UNPRINTABLE, "?"));
            check(kind == BYTES && in.getChar() == blocks.size(), "is no reply to its request");
            check(reply.byteSize() >= payloadOffset(), "is cut short");
            var sizes = new long[blocks.size()];
            in.asLongBuffer().get(sizes);
            check(reply.byteSize() == payloadOffset() + length(sizes), "has the wrong length");
            return sizes;
        }
    }

    /** Writes a reply's header and block sizes. The caller appends the payload. */
    static void beginReply(ByteBuffer out, long[] sizes) {
        putHeader(out, BYTES, sizes.length);
        for (long size : sizes) out.putLong(size);
    }

    static byte[] refusal(String reason) {
        byte[] text = reason.substring(0, Math.min(reason.length(), MAX_REASON_CHARACTERS))
                .getBytes(UTF_8);
        return putHeader(ByteBuffer.allocate(HEADER_BYTES + text.length), REFUSAL, 0)
                .put(text)
                .array();
    }

    private static ByteBuffer putHeader(ByteBuffer out, byte kind, int count) {
        return out.put(VERSION).put(kind).putChar((char) count);
    }

    private static byte kindOf(ByteBuffer in) throws ProtocolException {
        check(in.remaining() >= HEADER_BYTES, "is cut short");
        check(in.get() == VERSION, "is of another version");
        return in.get();
    }

    private static void check(boolean holds, String problem) throws ProtocolException {
        if (!holds) throw new ProtocolException("A message " + problem + ". Give all executors the same Verbena jar.");
    }
}
