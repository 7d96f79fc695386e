package io.verbena.provider.roce;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * Native memory for packets, with a big-endian buffer for headers and checksums, and a segment for copies.
 *
 * @param window a second buffer, for the calls that use a position and a limit
 */
public record PacketBuffer(ByteBuffer bytes, ByteBuffer window, MemorySegment segment) {
    public static PacketBuffer allocate(int capacity) {
        ByteBuffer bytes = ByteBuffer.allocateDirect(capacity);
        return new PacketBuffer(bytes, bytes.duplicate(), MemorySegment.ofBuffer(bytes));
    }

    public ByteBuffer window(int offset, int length) {
        return window.clear().position(offset).limit(offset + length);
    }
}
