package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * A reusable array of {@code struct mmsghdr}, each with an address, one buffer and control messages. An IP address is
 * passed as two big-endian longs, with an IPv4 address in the low 32 bits.
 */
public final class DatagramBatch {
    static final int AF_INET = 2;
    static final int AF_INET6 = 10;

    private static final ValueLayout.OfChar NETWORK_CHAR = JAVA_CHAR.withOrder(ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfInt NETWORK_INT = JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfLong NETWORK_LONG = JAVA_LONG.withOrder(ByteOrder.BIG_ENDIAN);

    private static final long HEADER_BYTES = 64;
    private static final long NAME_LENGTH = 8;
    private static final long CONTROL_LENGTH = 40;
    private static final long LENGTH = 56;

    // Each header points to a sockaddr, an iovec, and three control messages of one int each.
    private static final long VECTOR = 32;
    private static final long CONTROL = 48;
    private static final long MESSAGE_BYTES = 24;
    private static final long EXTRA_BYTES = CONTROL + 3 * MESSAGE_BYTES;

    private static final int IP_TOS = 1;
    static final int IP_TTL = 2;
    private static final int IPV6_HOPLIMIT = 52;
    private static final int IPV6_TCLASS = 67;

    /** The source, IP header fields and length of a received datagram. The batch reuses this object. */
    public static final class ReceiveInfo {
        public long sourceHigh;
        public long sourceLow;
        public int sourcePort;
        public int trafficClass;
        public int hopLimit;
        public int bytes;
        /** The size of each packet. Less than {@code bytes} if receive offload (GRO) has joined several packets. */
        public int segmentBytes;

        private ReceiveInfo() {}
    }

    private final int capacity;

    private final ReceiveInfo received = new ReceiveInfo();
    private final MemorySegment memory;
    private final boolean isIpv4;

    DatagramBatch(int capacity, boolean isIpv4, int scope) {
        this.capacity = capacity;
        this.isIpv4 = isIpv4;
        this.memory = Arena.ofAuto().allocate(capacity * (HEADER_BYTES + EXTRA_BYTES), 8);
        for (int i = 0; i < capacity; i++) {
            long header = i * HEADER_BYTES;
            memory.set(JAVA_LONG, header, addressOfName(i));
            memory.set(JAVA_INT, header + NAME_LENGTH, nameBytes());
            memory.set(JAVA_LONG, header + 16, addressOfName(i) + VECTOR);
            memory.set(JAVA_LONG, header + 24, 1);
            memory.set(JAVA_LONG, header + 32, addressOfName(i) + CONTROL);
            memory.set(JAVA_CHAR, extraOf(i), (char) (isIpv4 ? AF_INET : AF_INET6));
            memory.set(JAVA_INT, extraOf(i) + 24, scope);
        }
    }

    long addressOfHeader(int index) {
        return memory.address() + index * HEADER_BYTES;
    }

    /** Sends one datagram by {@code sendto}, or by {@code sendmsg} if it has options. Returns the call's result. */
    long sendSingle(int socket, int index) {
        if (memory.get(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH) != 0)
            return Syscall.SENDMSG.attemptWithLazyErrno(socket, addressOfHeader(index), 0, 0, 0, 0);
        long vector = extraOf(index) + VECTOR;
        return Syscall.SENDTO.attemptWithLazyErrno(
                socket,
                memory.get(JAVA_LONG, vector),
                memory.get(JAVA_LONG, vector + 8),
                0,
                addressOfName(index),
                nameBytes());
    }

    /** Receives the first datagram by {@code recvmsg}, which is quicker than {@code recvmmsg}. Returns 1 or 0. */
    int receiveSingle(int socket) {
        long bytes = Syscall.RECVMSG.attemptWithoutErrno(socket, addressOfHeader(0), 0, 0, 0, 0);
        if (bytes < 0) return 0;
        memory.set(JAVA_INT, LENGTH, (int) bytes);
        return 1;
    }

    long addressOfName(int index) {
        return memory.address() + extraOf(index);
    }

    int nameBytes() {
        return isIpv4 ? 16 : 28;
    }

    private long extraOf(int index) {
        return capacity * HEADER_BYTES + index * EXTRA_BYTES;
    }

    /** Sets a datagram's buffer and target. The caller keeps the buffer at {@code address} alive. */
    public void prepareToSend(int index, long address, int bytes, long targetHigh, long targetLow, int port) {
        long extra = extraOf(index);
        setBuffer(extra, address, bytes);
        memory.set(NETWORK_CHAR, extra + 2, (char) port);
        if (isIpv4) {
            memory.set(NETWORK_INT, extra + 4, (int) targetLow);
        } else {
            memory.set(NETWORK_LONG, extra + 8, targetHigh);
            memory.set(NETWORK_LONG, extra + 16, targetLow);
        }
    }

    /**
     * Sets a datagram's control messages. A positive {@code segmentBytes} has the kernel split it into such packets.
     */
    public void setSendOptions(int index, int segmentBytes, int trafficClass, int hopLimit) {
        long control = extraOf(index) + CONTROL;
        long at = control;
        int level = isIpv4 ? UdpSocket.IP : UdpSocket.IPV6;
        if (trafficClass != 0)
            at = setControlMessage(at, level, isIpv4 ? IP_TOS : IPV6_TCLASS, Integer.BYTES, trafficClass);
        if (hopLimit != UdpSocket.HOP_LIMIT)
            at = setControlMessage(at, level, isIpv4 ? IP_TTL : IPV6_HOPLIMIT, Integer.BYTES, hopLimit);
        if (segmentBytes > 0)
            at = setControlMessage(at, UdpSocket.UDP, UdpSocket.UDP_SEGMENT, Short.BYTES, segmentBytes);
        memory.set(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH, at - control);
    }

    /** Both architectures are little-endian, so writing an int also sets a shorter value correctly. */
    private long setControlMessage(long at, int level, int type, int valueBytes, int value) {
        memory.set(JAVA_LONG, at, 16L + valueBytes);
        memory.set(JAVA_INT, at + 8, level);
        memory.set(JAVA_INT, at + 12, type);
        memory.set(JAVA_INT, at + 16, value);
        return at + MESSAGE_BYTES;
    }

    public void prepareToReceive(int index, long address, int bytes) {
        setBuffer(extraOf(index), address, bytes);
        memory.set(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH, 3 * MESSAGE_BYTES);
    }

    private void setBuffer(long extra, long address, int bytes) {
        memory.set(JAVA_LONG, extra + VECTOR, address);
        memory.set(JAVA_LONG, extra + VECTOR + 8, bytes);
    }

    /** Returns the kernel's information about a received datagram, and resets the header for the next receive. */
    public ReceiveInfo take(int index) {
        long header = index * HEADER_BYTES;
        long extra = extraOf(index);
        received.segmentBytes = received.bytes = memory.get(JAVA_INT, header + LENGTH);
        received.sourcePort = memory.get(NETWORK_CHAR, extra + 2);
        received.sourceHigh = isIpv4 ? 0 : memory.get(NETWORK_LONG, extra + 8);
        received.sourceLow = isIpv4
                ? 0xFFFFL << 32 | Integer.toUnsignedLong(memory.get(NETWORK_INT, extra + 4))
                : memory.get(NETWORK_LONG, extra + 16);
        long end = extra + CONTROL + memory.get(JAVA_LONG, header + CONTROL_LENGTH);
        for (long at = extra + CONTROL; at < end; at += MESSAGE_BYTES) {
            int value = memory.get(JAVA_INT, at + 16);
            switch (memory.get(JAVA_INT, at + 12)) {
                case IP_TOS, IPV6_TCLASS -> received.trafficClass = value & 0xFF;
                case IP_TTL, IPV6_HOPLIMIT -> received.hopLimit = value & 0xFF;
                case UdpSocket.UDP_GRO -> received.segmentBytes = Math.max(1, value);
                default -> {}
            }
        }
        memory.set(JAVA_LONG, header + CONTROL_LENGTH, 3 * MESSAGE_BYTES);
        return received;
    }
}
