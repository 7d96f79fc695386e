package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.ref.Reference;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/**
 * A non-blocking UDP socket that sends and receives {@link DatagramBatch}es. The socket is never connected and never
 * fragments, because only then does Linux send a predictable IPv4 identification: 0, or 0 and up for the segments of
 * one datagram.
 */
public final class UdpSocket implements AutoCloseable {
    public static final int TOO_LONG = -1;

    static final int IP = 0;
    static final int UDP = 17;
    static final int IPV6 = 41;
    static final int UDP_SEGMENT = 103;
    static final int UDP_GRO = 104;
    /** The socket's default hop limit, for which a datagram needs no control message. */
    static final int HOP_LIMIT = 64;

    private static final int NON_BLOCKING_DATAGRAMS = 0x80802;
    private static final int SOL_SOCKET = 1;
    private static final int SO_SNDBUF = 7;
    private static final int SO_RCVBUF = 8;
    private static final int IP_MTU_DISCOVER = 10;
    private static final int IP_RECVTTL = 12;
    private static final int IP_RECVTOS = 13;
    private static final int IPV6_UNICAST_HOPS = 16;
    private static final int IPV6_MTU_DISCOVER = 23;
    private static final int IPV6_RECVHOPLIMIT = 51;
    private static final int IPV6_RECVTCLASS = 66;
    private static final int UDP_NO_CHECK6_RX = 102;
    private static final int NEVER_FRAGMENT = 2;

    private final FileDescriptorHandle descriptor;
    private final boolean isIpv4;
    private final int scope;
    private boolean canSegment;

    private UdpSocket(InetAddress address) {
        isIpv4 = address instanceof Inet4Address;
        scope = address instanceof Inet6Address six ? six.getScopeId() : 0;
        descriptor = new FileDescriptorHandle(Syscall.SOCKET.call(
                isIpv4 ? DatagramBatch.AF_INET : DatagramBatch.AF_INET6, NON_BLOCKING_DATAGRAMS, 0));
    }

    public static UdpSocket bind(InetSocketAddress address, int bufferBytes) {
        var socket = new UdpSocket(address.getAddress());
        DatagramBatch name = socket.newBatch(1);
        try {
            ByteBuffer ip = ByteBuffer.allocate(16)
                    .position(socket.isIpv4 ? 12 : 0)
                    .put(address.getAddress().getAddress());
            name.prepareToSend(0, 0, 0, ip.getLong(0), ip.getLong(8), address.getPort());
            Syscall.BIND.call(socket.number(), name.addressOfName(0), name.nameBytes());
            socket.configure(bufferBytes);
            return socket;
        } catch (SystemCallException failure) {
            socket.close();
            throw failure;
        } finally {
            Reference.reachabilityFence(name);
        }
    }

    private void configure(int bufferBytes) {
        int level = isIpv4 ? IP : IPV6;
        Syscall.SETSOCKOPT.check(set(level, isIpv4 ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER, NEVER_FRAGMENT));
        set(level, isIpv4 ? IP_RECVTOS : IPV6_RECVTCLASS, 1);
        set(level, isIpv4 ? IP_RECVTTL : IPV6_RECVHOPLIMIT, 1);
        set(level, isIpv4 ? DatagramBatch.IP_TTL : IPV6_UNICAST_HOPS, HOP_LIMIT);
        set(SOL_SOCKET, SO_RCVBUF, bufferBytes);
        set(SOL_SOCKET, SO_SNDBUF, bufferBytes);
        set(UDP, UDP_GRO, 1);
        if (!isIpv4) set(UDP, UDP_NO_CHECK6_RX, 1); // NICs and Soft-RoCE send no UDP checksum.
        canSegment = set(UDP, UDP_SEGMENT, 0) == 0;
    }

    private long set(int level, int option, int value) {
        try (Arena arena = Arena.ofConfined()) {
            return Syscall.SETSOCKOPT.attempt(
                    number(), level, option, arena.allocateFrom(JAVA_INT, value).address(), Integer.BYTES, 0);
        }
    }

    public int number() {
        return descriptor.number();
    }

    /** Returns whether segmentation offload (GSO) works. Becomes false once an interface rejects it. */
    public boolean canSegment() {
        return canSegment;
    }

    public DatagramBatch newBatch(int capacity) {
        return new DatagramBatch(capacity, isIpv4, scope);
    }

    /** Returns how many datagrams were sent. 0 means that the socket buffer is full or there is no route, and {@link #TOO_LONG} that the first exceeds the path's MTU. */
    public int send(DatagramBatch datagrams, int first, int count) {
        long result = count == 1
                ? datagrams.sendSingle(number(), first)
                : Syscall.SENDMMSG.attemptWithLazyErrno(number(), datagrams.addressOfHeader(first), count, 0, 0, 0);
        if (result == -Errno.EIO) canSegment = false;
        return result == -Errno.EMSGSIZE ? TOO_LONG : Math.clamp(result, 0, count);
    }

    /** Returns how many datagrams were received. */
    public int receive(DatagramBatch datagrams, int limit) {
        if (limit == 1) return datagrams.receiveSingle(number());
        return (int) Math.max(
                0, Syscall.RECVMMSG.attemptWithoutErrno(number(), datagrams.addressOfHeader(0), limit, 0, 0, 0));
    }

    @Override
    public void close() {
        descriptor.close();
    }
}
