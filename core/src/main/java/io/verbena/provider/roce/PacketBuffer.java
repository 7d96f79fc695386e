package io.verbena.provider.roce;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** Native memory that holds packets, seen both ways: big-endian for headers and checksums, and as a segment for copies. */
public record PacketBuffer(ByteBuffer bytes, ByteBuffer window, MemorySegment segment) {
    /** The {@code window} is for the calls that take a position and a limit. */
    public static PacketBuffer allocate(int capacity) {
        ByteBuffer bytes = ByteBuffer.allocateDirect(capacity);
        return new PacketBuffer(bytes, bytes.duplicate(), MemorySegment.ofBuffer(bytes));
    }

    public ByteBuffer window(int offset, int length) {
        return window.clear().position(offset).limit(offset + length);
    }
}
