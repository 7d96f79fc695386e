package io.verbena.sockets;

import java.io.EOFException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** Moves bytes whose values follow from their places in a stream, so that a reader can check each. */
final class PatternBytes {
    private PatternBytes() {}

    static byte[] at(long position, int length) {
        var bytes = new byte[length];
        for (int i = 0; i < length; i++) bytes[i] = (byte) (((position + i) * 0x9E3779B97F4A7C15L) >>> 56);
        return bytes;
    }

    static byte[] of(int length) {
        return at(0, length);
    }

    /** Works in both modes. */
    static void write(SocketChannel channel, byte[] bytes) {
        ByteBuffer source = ByteBuffer.wrap(bytes);
        TestWaits.until(() -> channel.write(source) >= 0 && !source.hasRemaining(), () -> "room");
    }

    /** Works in both modes. */
    static byte[] read(SocketChannel channel, int length) {
        ByteBuffer target = ByteBuffer.allocate(length);
        TestWaits.until(
                () -> {
                    for (int read = 1; read > 0 && target.hasRemaining(); ) {
                        read = channel.read(target);
                        if (read < 0) throw new EOFException("after " + target.position() + " of " + length + " bytes");
                    }
                    return !target.hasRemaining();
                },
                () -> length + " bytes");
        return target.array();
    }
}
