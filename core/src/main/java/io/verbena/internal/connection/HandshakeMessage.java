package io.verbena.internal.connection;

import io.verbena.internal.access.InternalAccess;
import io.verbena.transport.Secret;
import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One message of the handshake. Big-endian:
 *
 * <pre>
 * "VRBN" | version:1 | step:1 | length of all:2 | service:2 | features:8
 * from:16 | to:16 | caller's nonce:16 | listener's nonce:16 | fields | proof:16
 * </pre>
 *
 * No version may change this layout, so that any two releases can tell each other why they do not connect. The proof is the
 * first half of the secret's signature of all before it, or zeros.
 *
 * @param to {@link #NOBODY} in a hello over TCP, whose sender does not know who listens
 */
public record HandshakeMessage(
        Step step, int service, UUID from, UUID to, UUID callerNonce, UUID listenerNonce, HandshakeFields fields) {
    /** Their numbers on the wire count from 1. */
    public enum Step {
        HELLO,
        ACKNOWLEDGEMENT,
        OFFER,
        REFUSAL,
        ANSWER,
        CONFIRMATION
    }

    public static final UUID NOBODY = new UUID(0, 0);
    public static final int MAGIC = 0x5652_424E;

    /** The size of a message without fields. */
    public static final int MIN_BYTES = 98;

    static final int MAX_BYTES = 12_288;

    /** The first bytes, which tell the length. */
    static final int PREFIX_BYTES = 8;

    /** The version of all of Verbena's own wire formats: the handshake's, and those of the transports after it. */
    public static final int VERSION = 2;

    private static final long FEATURES = 0;
    private static final int PROOF_BYTES = 16;
    private static final List<Step> STEPS = List.of(Step.values());

    /** Whether the sender knew the secret. */
    public enum Proof {
        /** The sender has the same secret, or neither end has one. */
        GOOD,
        MISSING,
        WRONG,
        /** The sender has a secret, and this end has none. */
        UNEXPECTED
    }

    /** A message as it has come, with the highest version that its sender speaks. */
    public record Received(HandshakeMessage message, int version, Proof proof) {}

    static ProtocolException foreignPeer() {
        return new ProtocolException("it does not speak Verbena's handshake");
    }

    byte[] encode(@Nullable Secret secret) {
        int length = MIN_BYTES + fields.bytes();
        ByteBuffer target = ByteBuffer.allocate(length)
                .putInt(MAGIC)
                .put((byte) VERSION)
                .put((byte) (STEPS.indexOf(step) + 1))
                .putChar((char) length)
                .putChar((char) service)
                .putLong(FEATURES);
        for (UUID id : List.of(from, to, callerNonce, listenerNonce)) {
            target.putLong(id.getMostSignificantBits()).putLong(id.getLeastSignificantBits());
        }
        fields.write(target);
        return target.put(proofOf(target.array(), secret)).array();
    }

    private static byte[] proofOf(byte[] message, @Nullable Secret secret) {
        if (secret == null) return new byte[PROOF_BYTES];
        byte[] signed = Arrays.copyOf(message, message.length - PROOF_BYTES);
        return Arrays.copyOf(InternalAccess.prove(secret, signed), PROOF_BYTES);
    }

    /** Returns the length of a message with this prefix, or -1 if no message begins so. */
    static int lengthOf(ByteBuffer prefix) {
        int length = prefix.getChar(6);
        boolean isValid = prefix.getInt(0) == MAGIC && prefix.get(4) != 0;
        return isValid && length >= MIN_BYTES && length <= MAX_BYTES ? length : -1;
    }

    /** Returns null for anything but a whole message. */
    static @Nullable Received decode(byte[] bytes, @Nullable Secret secret) {
        if (bytes.length < MIN_BYTES || lengthOf(ByteBuffer.wrap(bytes)) != bytes.length) return null;
        if (bytes[5] < 1 || bytes[5] > STEPS.size()) return null;
        ByteBuffer source =
                ByteBuffer.wrap(bytes, 0, bytes.length - PROOF_BYTES).position(PREFIX_BYTES);
        int service = source.getChar();
        source.getLong(); // There are no features yet.
        try {
            Step step = STEPS.get(bytes[5] - 1);
            var message = new HandshakeMessage(
                    step, service, id(source), id(source), id(source), id(source), HandshakeFields.read(source));
            return new Received(message, Byte.toUnsignedInt(bytes[4]), checkProof(bytes, secret));
        } catch (BufferUnderflowException _) {
            return null;
        }
    }

    private static UUID id(ByteBuffer source) {
        return new UUID(source.getLong(), source.getLong());
    }

    private static Proof checkProof(byte[] bytes, @Nullable Secret secret) {
        byte[] given = Arrays.copyOfRange(bytes, bytes.length - PROOF_BYTES, bytes.length);
        if (MessageDigest.isEqual(given, proofOf(bytes, secret))) return Proof.GOOD;
        if (secret == null) return Proof.UNEXPECTED;
        return Arrays.equals(given, new byte[PROOF_BYTES]) ? Proof.MISSING : Proof.WRONG;
    }
}
