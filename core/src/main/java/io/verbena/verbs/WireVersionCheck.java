package io.verbena.verbs;

import java.nio.ByteBuffer;

/** Checks the version and length of a record from a peer. Trailing bytes are ignored, so the buffer may be larger. */
final class WireVersionCheck {
    private WireVersionCheck() {}

    /** Returns a buffer that is positioned after the version byte. */
    static ByteBuffer open(String displayName, byte[] bytes, byte version, int length) {
        if (bytes.length > 0 && bytes[0] != version) {
            throw new IllegalArgumentException(
                    "This is not a %s of version %d: it begins with %d. Check that the peer sent what toBytes() gave."
                            .formatted(displayName, version, Byte.toUnsignedInt(bytes[0])));
        }
        if (bytes.length < length) {
            throw new IllegalArgumentException("A %s has %d bytes, but only %d came. Read the whole of it."
                    .formatted(displayName, length, bytes.length));
        }
        return ByteBuffer.wrap(bytes).position(1);
    }
}
