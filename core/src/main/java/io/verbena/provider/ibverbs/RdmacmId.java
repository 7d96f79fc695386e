package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_CHAR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.internal.util.LinkLocal;
import io.verbena.provider.ibverbs.RdmacmLayouts.Ipv4Address;
import io.verbena.provider.ibverbs.RdmacmLayouts.Ipv6Address;
import io.verbena.provider.ibverbs.RdmacmLayouts.Parameters;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.ListenerHandle;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteOrder;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Wraps an {@code rdma_cm_id}. It has no queue pair of librdmacm's, which would have to be on a context of librdmacm's own. */
final class RdmacmId implements ConnectionHandle, ListenerHandle {
    static final int RC_PORT_SPACE = 0x0106;
    static final int AF_INET = 2;
    static final int AF_INET6 = 10;
    static final int TRAFFIC_CLASS_OPTION = 0;
    static final int REUSE_ADDRESS_OPTION = 1;
    static final int ACK_TIMEOUT_OPTION = 3;
    static final int COMMUNICATION_ESTABLISHED = 4;

    private static final ValueLayout.OfChar NETWORK_PORT = JAVA_CHAR.withOrder(ByteOrder.BIG_ENDIAN);

    final long pointer;
    /** What a caller proposes, once its route has been resolved. A listener's end has nothing here. */
    final @Nullable ConnectionParameters proposal;

    /** Null unless this is a caller on iWARP that has begun to connect. */
    @Nullable
    IwarpCall iwarpCall;

    private final LibIbverbs library;
    private final Runnable onClosed;
    private InetSocketAddress local = new InetSocketAddress(0);
    private InetSocketAddress remote = local;

    RdmacmId(LibIbverbs library, long pointer, @Nullable ConnectionParameters proposal, Runnable onClosed) {
        this.library = library;
        this.pointer = pointer;
        this.proposal = proposal;
        this.onClosed = onClosed;
    }

    /** Returns the name of the device that the ID is tied to, or null while it is tied to none. */
    @Nullable
    String deviceName() {
        long context = LibIbverbs.longAt(pointer + RdmacmLayouts.Id.CONTEXT);
        return context == 0
                ? null
                : LibIbverbs.stringAt(
                        LibIbverbs.longAt(context + StructLayouts.Context.DEVICE) + StructLayouts.Device.NAME);
    }

    void bind(InetSocketAddress address) {
        try (Arena arena = Arena.ofConfined()) {
            // On iWARP the port is a TCP port, which a restarted server could otherwise not have for a minute.
            if (address.getPort() != 0) setOption(REUSE_ADDRESS_OPTION, arena.allocateFrom(JAVA_INT, 1));
            library.run("rdma_bind_addr", pointer, write(address, arena), 0, 0);
        }
        readAddresses();
    }

    void resolveAddress(@Nullable InetAddress source, InetSocketAddress target) {
        remote = target;
        try (Arena arena = Arena.ofConfined()) {
            long from = source == null ? 0 : write(new InetSocketAddress(source, 0), arena);
            library.run("rdma_resolve_addr", pointer, from, write(target, arena), timeoutMillis());
        }
    }

    /** Kernels before 5.1 have no option for the ACK timeout, and then choose it themselves. */
    void resolveRoute() {
        ConnectionParameters own = Objects.requireNonNull(proposal);
        readAddresses();
        try (Arena arena = Arena.ofConfined()) {
            int trafficClass = own.route().trafficClass();
            if (trafficClass != 0) setOption(TRAFFIC_CLASS_OPTION, arena.allocateFrom(JAVA_BYTE, (byte) trafficClass));
            setOption(ACK_TIMEOUT_OPTION, arena.allocateFrom(JAVA_BYTE, (byte) own.ackTimeout()));
        }
        library.run("rdma_resolve_route", pointer, timeoutMillis(), 0, 0);
    }

    private long timeoutMillis() {
        return Math.clamp(NANOSECONDS.toMillis(Objects.requireNonNull(proposal).timeoutNanos()), 1, Integer.MAX_VALUE);
    }

    private void setOption(int option, MemorySegment value) {
        LibIbverbs.call(library.function("rdma_set_option"), pointer, 0, option, value.address(), value.byteSize(), 0);
    }

    void connect() {
        propose("rdma_connect", Objects.requireNonNull(proposal));
    }

    @Override
    public void accept(ConnectionParameters own) {
        propose("rdma_accept", own);
    }

    private void propose(String function, ConnectionParameters own) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment struct = arena.allocate(Parameters.SIZE, 8);
            struct.set(
                    JAVA_LONG,
                    Parameters.PRIVATE_DATA,
                    arena.allocateFrom(JAVA_BYTE, own.privateData()).address());
            struct.set(JAVA_BYTE, Parameters.PRIVATE_BYTES, (byte) own.privateData().length);
            struct.set(JAVA_BYTE, Parameters.RESPONDER_RESOURCES, (byte) own.responderResources());
            struct.set(JAVA_BYTE, Parameters.INITIATOR_DEPTH, (byte) own.initiatorDepth());
            struct.set(JAVA_BYTE, Parameters.RETRY_COUNT, (byte) own.retryCount());
            struct.set(JAVA_BYTE, Parameters.RNR_RETRY_COUNT, (byte) own.rnrRetryCount());
            struct.set(JAVA_BYTE, Parameters.HAS_SHARED_RECEIVES, (byte) (own.hasSharedReceives() ? 1 : 0));
            struct.set(JAVA_INT, Parameters.QUEUE_PAIR, own.queuePair());
            library.run(function, pointer, struct.address(), 0, 0);
        }
    }

    @Override
    public QueuePairAttributes attributesFor(QueuePairState state) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment struct = arena.allocate(StructLayouts.QpAttributes.SIZE, 8);
            MemorySegment mask = arena.allocate(JAVA_INT);
            AttributeCodec.write(state, QueuePairAttributes.none(), struct);
            library.run("rdma_init_qp_attr", pointer, struct.address(), mask.address(), 0);
            return AttributeCodec.readMasked(struct, mask.get(JAVA_INT, 0));
        }
    }

    @Override
    public void reject(byte[] privateData) {
        try (Arena arena = Arena.ofConfined()) {
            library.call(
                    "rdma_reject",
                    pointer,
                    arena.allocateFrom(JAVA_BYTE, privateData).address(),
                    privateData.length);
        }
    }

    @Override
    public void establish() {
        if (proposal != null) library.run("rdma_establish", pointer, 0, 0, 0);
        else library.call("rdma_notify", pointer, COMMUNICATION_ESTABLISHED, 0);
    }

    /** The call fails only if the peer has been quicker, and then an event is on its way. */
    @Override
    public void disconnect() {
        library.call("rdma_disconnect", pointer, 0, 0);
    }

    @Override
    public void close() {
        onClosed.run();
        Runnable destroy = () -> library.destroy("rdma_destroy_id", pointer);
        if (iwarpCall != null) iwarpCall.close(destroy);
        else destroy.run();
    }

    @Override
    public InetSocketAddress address() {
        return local;
    }

    @Override
    public InetSocketAddress localAddress() {
        return local;
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return remote;
    }

    void readAddresses() {
        local = read(pointer + RdmacmLayouts.Id.LOCAL_ADDRESS, local);
        remote = read(pointer + RdmacmLayouts.Id.REMOTE_ADDRESS, remote);
    }

    private static InetSocketAddress read(long address, InetSocketAddress ifUnset) {
        MemorySegment struct = MemorySegment.ofAddress(address).reinterpret(Ipv6Address.SIZE);
        int family = struct.get(JAVA_CHAR, Ipv4Address.FAMILY);
        if (family != AF_INET && family != AF_INET6) return ifUnset;
        MemorySegment ip = family == AF_INET
                ? struct.asSlice(Ipv4Address.ADDRESS, 4)
                : struct.asSlice(Ipv6Address.ADDRESS, Gid.BYTES);
        try {
            InetAddress host = InetAddress.getByAddress(ip.toArray(JAVA_BYTE));
            return new InetSocketAddress(
                    LinkLocal.withScope(host, struct.get(JAVA_INT, Ipv6Address.SCOPE)),
                    struct.get(NETWORK_PORT, Ipv4Address.PORT));
        } catch (UnknownHostException impossible) {
            throw new AssertionError("4 or 16 bytes are an address", impossible);
        }
    }

    private static long write(InetSocketAddress address, Arena arena) {
        MemorySegment struct = arena.allocate(Ipv6Address.SIZE, 8);
        byte[] ip = address.getAddress().getAddress();
        boolean isIpv6 = ip.length == Gid.BYTES;
        struct.set(JAVA_CHAR, Ipv4Address.FAMILY, (char) (isIpv6 ? AF_INET6 : AF_INET));
        struct.set(NETWORK_PORT, Ipv4Address.PORT, (char) address.getPort());
        MemorySegment.copy(ip, 0, struct, JAVA_BYTE, isIpv6 ? Ipv6Address.ADDRESS : Ipv4Address.ADDRESS, ip.length);
        struct.set(JAVA_INT, Ipv6Address.SCOPE, LinkLocal.scopeOf(address.getAddress()));
        return struct.address();
    }
}
