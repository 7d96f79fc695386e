package io.verbena.sockets;

import io.verbena.internal.connection.SocketAddresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.UUID;

/**
 * What the two ends of an upgrade tell each other outside the program's connection. All kinds have the same fields and size.
 *
 * @param number the sender's process in a claim and an acceptance, its count of bytes in a pause, and a {@link TcpReason}
 *     in a refusal
 */
record UpgradeMessage(
        Kind kind, long number, UUID nonce, UUID proof, InetSocketAddress client, InetSocketAddress server) {
    static final int BYTES = 78;

    private static final byte VERSION = 1;
    private static final int ADDRESS_BYTES = 18;
    private static final UUID NONE = new UUID(0, 0);
    private static final InetSocketAddress NOWHERE = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    /** The positions are on the wire. */
    enum Kind {
        CLAIM,
        ACCEPTANCE,
        PAUSE,
        /** The sender has given up, and sends no marker. */
        REFUSAL
    }

    static UpgradeMessage acceptance(long process, UUID nonce, UUID proof) {
        return new UpgradeMessage(Kind.ACCEPTANCE, process, nonce, proof, NOWHERE, NOWHERE);
    }

    static UpgradeMessage pause(long tcpBytes) {
        return new UpgradeMessage(Kind.PAUSE, tcpBytes, NONE, NONE, NOWHERE, NOWHERE);
    }

    @SuppressWarnings("EnumOrdinal")
    static UpgradeMessage refusal(TcpReason reason) {
        return new UpgradeMessage(Kind.REFUSAL, reason.ordinal(), NONE, NONE, NOWHERE, NOWHERE);
    }

    @SuppressWarnings("EnumOrdinal")
    TcpReason reason() {
        return number >= 0 && number < TcpReason.values().length ? TcpReason.values()[(int) number] : TcpReason.FAILED;
    }

    @SuppressWarnings("EnumOrdinal")
    ByteBuffer encode() {
        ByteBuffer bytes = ByteBuffer.allocate(BYTES)
                .put(VERSION)
                .put((byte) kind.ordinal())
                .putLong(number);
        return put(put(bytes, nonce), proof)
                .put(SocketAddresses.toBytes(client))
                .put(SocketAddresses.toBytes(server))
                .flip();
    }

    static ByteBuffer put(ByteBuffer target, UUID value) {
        return target.putLong(value.getMostSignificantBits()).putLong(value.getLeastSignificantBits());
    }

    @SuppressWarnings("EnumOrdinal")
    static UpgradeMessage decode(ByteBuffer bytes) throws ProtocolException {
        int kind = bytes.remaining() == BYTES && bytes.get() == VERSION ? bytes.get() : -1;
        if (kind < 0 || kind >= Kind.values().length)
            throw new ProtocolException("the peer runs another release of the agent; run the same one at both ends");
        return new UpgradeMessage(
                Kind.values()[kind],
                bytes.getLong(),
                getUuid(bytes),
                getUuid(bytes),
                getAddress(bytes),
                getAddress(bytes));
    }

    static UUID getUuid(ByteBuffer bytes) {
        return new UUID(bytes.getLong(), bytes.getLong());
    }

    private static InetSocketAddress getAddress(ByteBuffer bytes) {
        var address = new byte[ADDRESS_BYTES];
        bytes.get(address);
        return Objects.requireNonNull(SocketAddresses.fromBytes(address));
    }
}
