package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.runtime.BackgroundLoop;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A node's identity, and its claim at the control plane. This class encodes the node's records and validates those of
 * other nodes. A record is enough to connect to a node, and not every control plane asks for the secret, so with a
 * secret each record is sealed.
 */
record Membership(
        Deployment deployment,
        int id,
        ControlPlane.Claim claim,
        BackgroundLoop background,
        @Nullable RecordCipher cipher) {
    /** The first byte of a record. The rest is {@link HandshakeFields}. */
    static final int VERSION = 1;

    // The fields of every record.
    private static final int DEPLOYMENT = 1;
    private static final int EPOCH = 2;
    private static final int CONFIGURATION = 3;
    private static final int ROLE = 4;

    /** With a secret, this holds the record's own fields. */
    private static final int SEALED = 5;

    /** The first field that is particular to a kind of record. */
    static final int FIRST_OWN_FIELD = 16;

    /** Thrown for a record that does not belong to this node's deployment. */
    static final class Mismatch extends RdmaException {
        private static final long serialVersionUID = 1;

        /**
         * Whether the record is from an earlier epoch or is unsealed. A dead node may have left it, so it may yet be
         * replaced.
         */
        final boolean isStale;

        Mismatch(int node, String field, Object theirs, Object own, boolean isStale) {
            super(
                    Kind.REFUSED,
                    "Node %d does not match: its %s is '%s', and this node's is '%s'. Give both the same."
                            .formatted(node, field, theirs, own));
            this.isStale = isStale;
        }
    }

    void publish(String name, HandshakeFields own) {
        claim.publish(name, encode(own));
    }

    byte[] encode(HandshakeFields own) {
        HandshakeFields shown =
                cipher == null ? own : HandshakeFields.NONE.with(SEALED, cipher.seal(authorOf(id), own.toBytes()));
        byte[] fields = shown.with(DEPLOYMENT, deployment.id().getBytes(UTF_8))
                .with(EPOCH, deployment.epoch())
                .with(CONFIGURATION, deployment.digest().getBytes(UTF_8))
                .with(ROLE, deployment.roleOf(id).name().getBytes(UTF_8))
                .toBytes();
        return ByteBuffer.allocate(1 + fields.length)
                .put((byte) VERSION)
                .put(fields)
                .array();
    }

    /** Throws {@link Mismatch}, or for a damaged record {@link IllegalArgumentException}. */
    HandshakeFields decode(int node, byte[] record) {
        if (record[0] != VERSION) throw new Mismatch(node, "protocol version", record[0], VERSION, false);
        HandshakeFields fields = HandshakeFields.fromBytes(Arrays.copyOfRange(record, 1, record.length));
        check(node, "deployment id", fields, DEPLOYMENT, deployment.id());
        long epoch = fields.number(EPOCH);
        if (epoch != deployment.epoch())
            throw new Mismatch(node, "epoch", epoch, deployment.epoch(), epoch < deployment.epoch());
        check(node, "configuration", fields, CONFIGURATION, deployment.digest());
        check(node, "role", fields, ROLE, deployment.roleOf(node).name());
        return unseal(node, fields);
    }

    private HandshakeFields unseal(int node, HandshakeFields fields) {
        byte[] sealed = fields.bytes(SEALED);
        if (cipher == null) {
            if (sealed.length > 0) throw new Mismatch(node, "secret", "set", "unset", false);
            return fields;
        }
        // Anybody may have written an unsealed record. Release 0.1.0 wrote them even with a secret, so the node ignores
        // the record and waits for a sealed one.
        if (sealed.length == 0) throw new Mismatch(node, "secret", "unset", "set", true);
        byte[] own = cipher.open(authorOf(node), sealed);
        if (own == null) throw new Mismatch(node, "secret", "another", "set", false);
        return HandshakeFields.fromBytes(own);
    }

    /** Returns the text that binds a sealed record to its node, epoch and deployment. */
    private String authorOf(int node) {
        return node + " " + deployment.epoch() + " " + deployment.id();
    }

    static void check(int node, String name, HandshakeFields fields, int field, String expected) {
        if (Arrays.equals(fields.bytes(field), expected.getBytes(UTF_8))) return;
        throw new Mismatch(node, name, String.join(" ", fields.lines(field)), expected, false);
    }

    /** Converts a failure to decode a record into the exception that the user sees. */
    static RdmaException rejectionOf(int node, RuntimeException failure) {
        return failure instanceof Mismatch mismatch
                ? mismatch
                : new RdmaException(
                        RdmaException.Kind.REFUSED,
                        "Node %d's record is damaged (%s). Check that nothing else writes to the control plane."
                                .formatted(node, failure.getMessage()),
                        failure);
    }

    /** Whether a newer record may still replace the rejected one. */
    static boolean isStale(RdmaException rejection) {
        return rejection instanceof Mismatch mismatch && mismatch.isStale;
    }
}
