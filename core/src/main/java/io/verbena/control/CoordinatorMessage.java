package io.verbena.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.util.OptionChecks;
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
    /** A claim of the first free id in a range, from the message's node on and wrapping round. */
    static final int CLAIM_ANY = 9;
    /** Every id of the range is held. */
    static final int ALL_HELD = 10;

    // The fields.
    static final int NODE = 1;
    static final int NAME = 2;
    static final int BYTES = 3;
    static final int FIRST_ID = 4;
    static final int ID_COUNT = 5;

    /** Identifies a record. */
    record RecordKey(long node, String name) {
        private static final long ANY_NODE = -1;

        /** Returns the key that stands for every node's records in a folder. */
        static RecordKey ofFolder(String folder) {
            return new RecordKey(ANY_NODE, folder);
        }

        RecordKey folder() {
            return ofFolder(name.substring(0, Math.max(0, name.lastIndexOf('/'))));
        }

        boolean isFolder() {
            return node == ANY_NODE;
        }
    }

    /** The ids among which a node takes any. The constructor throws {@link IllegalArgumentException} for a bad range. */
    record IdRange(long first, long count) {
        private static final long MAX_COUNT = 1 << 16;

        IdRange {
            OptionChecks.check("The number of ids", count, 1L, MAX_COUNT);
            OptionChecks.check("The first id", first, 0L, Integer.MAX_VALUE - count);
        }
    }

    static CoordinatorMessage claimAny(long start, IdRange range, byte[] token) {
        return new CoordinatorMessage(
                CLAIM_ANY,
                of(CLAIM_ANY, start, token).fields.with(FIRST_ID, range.first).with(ID_COUNT, range.count));
    }

    IdRange range() {
        return new IdRange(fields.number(FIRST_ID), fields.number(ID_COUNT));
    }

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
