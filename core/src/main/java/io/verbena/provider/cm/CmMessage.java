package io.verbena.provider.cm;

import io.verbena.base.Gid;
import io.verbena.base.Mtu;
import io.verbena.base.Route;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.RejectReasons;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One management datagram (MAD) of the connection manager, read in place. It is big-endian. Offsets count from the end of the
 * MAD's header, and each accessor says which types have its field.
 */
public final class CmMessage {
    public static final int BYTES = 256;

    // What an MRA or a REJ answers.
    static final int ABOUT_REQ = 0;
    static final int ABOUT_REP = 1;
    static final int ABOUT_OTHER = 2;

    private static final List<CmType> TYPES = List.of(CmType.values());
    private static final int FIRST_ATTRIBUTE = 0x10;
    private static final int HEADER_BYTES = 24;
    /** Base version 1, class 7 (connection management), class version 2, method 3 (send). */
    private static final int HEADER_START = 0x0107_0203;
    /** The service IDs of the ports for RC connections. */
    private static final long PORT_SPACE = 0x0106L << Short.SIZE;

    private static final int IP_HEADER = 140;
    private static final int REQUEST_DATA = IP_HEADER + 36;
    private static final int REPLY_DATA = 36;
    private static final int REJECTION_DATA = 84;

    // A time code t stands for 4.096 µs × 2^t. A peer repeats its REP each second, 15 times, and waits 69 s after an
    // MRA.
    private static final int PEER_TIME_CODE = 20;
    private static final int OWN_TIME_CODE = 18;
    private static final int MRA_TIME_CODE = 24;
    private static final int REPEATS = 15;
    private static final int ACK_DELAY_CODE = 15;

    private final byte[] bytes;
    private final ByteBuffer body;

    private CmMessage(byte[] bytes) {
        this.bytes = bytes;
        this.body = ByteBuffer.wrap(bytes).slice(HEADER_BYTES, BYTES - HEADER_BYTES);
    }

    /** Returns null for anything but a message of a known type. */
    static @Nullable CmMessage decode(byte[] bytes) {
        if (bytes.length != BYTES || ByteBuffer.wrap(bytes).getInt(0) != HEADER_START) return null;
        var message = new CmMessage(bytes);
        return message.typeIndex() >= 0 && message.typeIndex() < TYPES.size() ? message : null;
    }

    /** Returns a message with no fields but the IDs, which is all that an RTU or a DREP has. */
    static CmMessage of(CmType type, long transaction, int senderId, int receiverId) {
        var message = new CmMessage(ByteBuffer.allocate(BYTES)
                .putInt(HEADER_START)
                .putLong(8, transaction)
                .putChar(16, (char) (FIRST_ATTRIBUTE + TYPES.indexOf(type)))
                .array());
        message.body.putInt(0, senderId).putInt(4, receiverId);
        return message;
    }

    /** Fills in a REQ, apart from its addresses. */
    CmMessage proposing(long guid, int psn, Mtu mtu, ConnectionParameters own) {
        Route route = own.route();
        body.putLong(16, guid)
                .putInt(32, own.queuePair() << 8 | own.responderResources())
                .put(39, (byte) own.initiatorDepth())
                .put(43, (byte) (PEER_TIME_CODE << 3))
                .putInt(44, psn << 8 | OWN_TIME_CODE << 3 | own.retryCount())
                .putShort(48, (short) -1) // The default partition.
                .put(50, (byte) (Integer.numberOfTrailingZeros(mtu.bytes() / 128) << 4 | own.rnrRetryCount()))
                .put(51, (byte) (REPEATS << 4 | (own.hasSharedReceives() ? 8 : 0)))
                .putInt(52, -1) // RoCE has no LIDs.
                .putInt(88, route.flowLabel() << 12)
                .put(92, (byte) route.trafficClass())
                .put(93, (byte) route.hopLimit())
                .put(94, (byte) (route.serviceLevel() << 4))
                .put(95, (byte) (own.ackTimeout() << 3))
                .put(REQUEST_DATA, own.privateData());
        return this;
    }

    /** Gives a REQ its addresses. An IPv4 address takes the last four bytes of its field. */
    CmMessage between(Gid senderGid, InetSocketAddress sender, Gid receiverGid, InetSocketAddress receiver) {
        byte[] source = sender.getAddress().getAddress();
        byte[] target = receiver.getAddress().getAddress();
        body.putLong(8, PORT_SPACE | receiver.getPort())
                .put(56, senderGid.toBytes())
                .put(72, receiverGid.toBytes())
                .put(IP_HEADER + 1, (byte) (target.length == Gid.BYTES ? 0x60 : 0x40))
                .putChar(IP_HEADER + 2, (char) sender.getPort())
                .put(IP_HEADER + 20 - source.length, source)
                .put(IP_HEADER + 36 - target.length, target);
        return this;
    }

    /** Fills in a REP. */
    CmMessage accepting(long guid, int psn, ConnectionParameters own) {
        body.putInt(12, own.queuePair() << 8)
                .putInt(20, psn << 8)
                .put(24, (byte) own.responderResources())
                .put(25, (byte) own.initiatorDepth())
                .put(26, (byte) (ACK_DELAY_CODE << 3))
                .put(27, (byte) (own.rnrRetryCount() << 5 | (own.hasSharedReceives() ? 0x10 : 0)))
                .putLong(28, guid)
                .put(REPLY_DATA, own.privateData());
        return this;
    }

    /** Fills in a REJ. A caller that gives up does not know the listener's ID, which then finds the connection by the GUID. */
    CmMessage rejecting(int about, int reason, long guid, byte[] privateData) {
        body.put(8, (byte) (about << 6)).putChar(10, (char) reason).put(REJECTION_DATA, privateData);
        if (reason == RejectReasons.TIMEOUT)
            body.put(9, (byte) (Long.BYTES << 1)).putLong(12, guid);
        return this;
    }

    /** Fills in an MRA. */
    CmMessage askingForTime(int about) {
        body.put(8, (byte) (about << 6)).put(9, (byte) (MRA_TIME_CODE << 3));
        return this;
    }

    /** Fills in a DREQ. */
    CmMessage disconnecting(int receiverQueuePair) {
        body.putInt(8, receiverQueuePair << 8);
        return this;
    }

    byte[] bytes() {
        return bytes;
    }

    CmType type() {
        return TYPES.get(typeIndex());
    }

    private int typeIndex() {
        return ByteBuffer.wrap(bytes).getChar(16) - FIRST_ATTRIBUTE;
    }

    long transaction() {
        return ByteBuffer.wrap(bytes).getLong(8);
    }

    int senderId() {
        return body.getInt(0);
    }

    /** Returns 0 if the sender does not know the ID. A REQ has none. */
    int receiverId() {
        return body.getInt(4);
    }

    /** Returns the GUID of the sender's device, from a REQ, a REP, or a REJ for a timeout. */
    long guid() {
        return body.getLong(type() == CmType.REJ ? 12 : isRequest() ? 16 : 28);
    }

    /** Returns the sender's queue pair from a REQ or a REP, and the receiver's from a DREQ. */
    int queuePair() {
        return body.getInt(type() == CmType.DREQ ? 8 : isRequest() ? 32 : 12) >>> 8;
    }

    /** Returns the first PSN that the sender of a REQ or a REP expects to receive. */
    int psn() {
        return body.getInt(isRequest() ? 44 : 20) >>> 8;
    }

    /** Returns the RNR retry count that a REQ or a REP sets for its receiver. */
    int rnrRetryCount() {
        return isRequest() ? byteAt(50) & 7 : byteAt(27) >>> 5;
    }

    /** Returns what a REQ or a REP proposes. */
    ConnectionEvent.Proposal proposal() {
        return isRequest()
                ? new ConnectionEvent.Proposal(byteAt(35), byteAt(39), rest(REQUEST_DATA))
                : new ConnectionEvent.Proposal(byteAt(24), byteAt(25), rest(REPLY_DATA));
    }

    /** Returns the reason of a REJ. */
    int reason() {
        return body.getChar(10);
    }

    byte[] rejectionData() {
        return rest(REJECTION_DATA);
    }

    // Only a REQ has the remaining fields.

    /** Returns -1 if the service is not a port for RC connections. */
    int port() {
        return (body.getLong(8) & ~0xFFFFL) == PORT_SPACE ? body.getChar(14) : -1;
    }

    boolean isForRc() {
        return (byteAt(43) & 6) == 0 && (byteAt(51) & 7) == 0;
    }

    /** Returns null if the code is not that of an MTU. */
    @Nullable
    Mtu mtu() {
        int code = byteAt(50) >>> 4;
        return code >= 1 && code <= 5 ? Mtu.of(128 << code) : null;
    }

    int retryCount() {
        return byteAt(47) & 7;
    }

    /** Like Linux, it takes 0 for the shortest timeout, so that a peer cannot make this end wait for ever. */
    int ackTimeout() {
        return Math.max(1, byteAt(95) >>> 3);
    }

    /** Returns a route without a destination. */
    Route.Builder route() {
        return Route.builder()
                .flowLabel(body.getInt(88) >>> 12)
                .trafficClass(byteAt(92))
                .hopLimit(byteAt(93))
                .serviceLevel(byteAt(94) >>> 4);
    }

    Gid senderGid() {
        return Gid.of(body.getLong(56), body.getLong(64));
    }

    boolean hasIpHeader() {
        return byteAt(IP_HEADER) == 0 && (ipVersion() == 4 || ipVersion() == 6);
    }

    InetSocketAddress senderAddress() {
        return new InetSocketAddress(addressAt(IP_HEADER + 4), body.getChar(IP_HEADER + 2));
    }

    InetSocketAddress receiverAddress() {
        return new InetSocketAddress(addressAt(IP_HEADER + 20), port());
    }

    private InetAddress addressAt(int offset) {
        Gid gid = ipVersion() == 4
                ? Gid.of(0, 0xFFFFL << Integer.SIZE | Integer.toUnsignedLong(body.getInt(offset + 12)))
                : Gid.of(body.getLong(offset), body.getLong(offset + 8));
        return gid.toInetAddress();
    }

    private int ipVersion() {
        return byteAt(IP_HEADER + 1) >>> 4;
    }

    private boolean isRequest() {
        return type() == CmType.REQ;
    }

    private int byteAt(int offset) {
        return Byte.toUnsignedInt(body.get(offset));
    }

    private byte[] rest(int offset) {
        return Arrays.copyOfRange(bytes, HEADER_BYTES + offset, BYTES);
    }
}
