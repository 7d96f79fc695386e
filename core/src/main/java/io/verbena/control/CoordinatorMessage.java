package io.verbena.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.connection.HandshakeFields;
import java.nio.ByteBuffer;

/** One message between a node and the coordinator: its kind (1 byte), its length (2, big-endian), and its fields. */
record CoordinatorMessage(int kind, HandshakeFields fields) {
    static final int HEADER_BYTES = 3;
    static final int MAX_BODY_BYTES = 2 * ControlPlane.MAX_RECORD_BYTES;

    // The kinds of message. A receiver skips unknown kinds.
    static final int HEARTBEAT = 1;
    static final int CLAIM = 2;
    static final int GRANTED = 3;
    static final int HELD = 4;
    static final int WATCH = 5;

    /** A node sends its own records, and the coordinator sends watched ones. An empty record has been withdrawn. */
    static final int RECORD = 6;

    /** The coordinator ends the claim permanently. */
    static final int DISMISSED = 7;

    static final int UNWATCH = 8;

    // The fields.
    static final int NODE = 1;
    static final int NAME = 2;
    static final int BYTES = 3;

    /** Identifies a record. */
    record RecordKey(long node, String name) {}

    static CoordinatorMessage of(int kind, long node, byte[] bytes) {
        return new CoordinatorMessage(
                kind, HandshakeFields.NONE.with(NODE, node).with(BYTES, bytes));
    }

    static CoordinatorMessage of(int kind, RecordKey key, byte[] bytes) {
        return new CoordinatorMessage(kind, of(kind, key.node, bytes).fields.with(NAME, key.name.getBytes(UTF_8)));
    }

    long node() {
        return fields.number(NODE);
    }

    RecordKey key() {
        return new RecordKey(node(), new String(fields.bytes(NAME), UTF_8));
    }

    byte[] bytes() {
        return fields.bytes(BYTES);
    }

    String text() {
        return String.join(" ", fields.lines(BYTES));
    }

    ByteBuffer encode() {
        byte[] body = fields.toBytes();
        return ByteBuffer.allocate(HEADER_BYTES + body.length)
                .put((byte) kind)
                .putChar((char) body.length)
                .put(body)
                .flip();
    }
}
