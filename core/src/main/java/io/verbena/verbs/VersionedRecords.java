package io.verbena.verbs;

import java.nio.ByteBuffer;

/** The check that opens each record that peers exchange. Bytes after the record are ignored, so it may lie in a larger buffer. */
final class VersionedRecords {
    private VersionedRecords() {}

    /** Returns the bytes after the version. */
    static ByteBuffer open(String displayName, byte[] bytes, byte version, int length) {
        if (bytes.length > 0 && bytes[0] != version) {
            throw new IllegalArgumentException(
                    "This is not a %s of version %d: it begins with %d. Check that the peer sent what toBytes() gave."
                            .formatted(displayName, version, Byte.toUnsignedInt(bytes[0])));
        }
        if (bytes.length < length) {
            throw new IllegalArgumentException(
                    "A %s has %d bytes, but only %d came. Read the whole of it.".formatted(displayName, length, bytes.length));
        }
        return ByteBuffer.wrap(bytes).position(1);
    }
}
