package io.verbena.provider.roce;

import io.verbena.base.Gid;
import io.verbena.internal.util.LinkLocal;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketOption;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.Map;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/** Portable packet I/O on a {@link DatagramChannel}, one packet at a time. The JDK cannot set the hop limit. */
final class DatagramChannelPacketIo extends SocketPacketIo {
    private static final int PACKETS_PER_RECEIVE = 16;
    private static final int DEFAULT_HOP_LIMIT = 64;

    /** The buffer is a word longer than the longest packet, so that a truncated datagram is rejected as too long. */
    private final PacketBuffer incoming = PacketBuffer.allocate(PacketHeaders.MAX_BYTES + 4);

    private final IpUdpHeader ipHeader = new IpUdpHeader();
    private final Map<RoceAddressHandle, InetSocketAddress> addresses = new WeakHashMap<>();
    private final DatagramChannel channel;
    private final Selector selector;
    private final SelectionKey key;
    private final InetAddress local;
    private @Nullable SocketAddress lastSender;
    private int trafficClass;

    private DatagramChannelPacketIo(DatagramChannel channel, InetSocketAddress bound) throws IOException {
        super(bound);
        this.channel = channel;
        this.local = bound.getAddress();
        this.selector = Selector.open();
        this.key = channel.configureBlocking(false).register(selector, 0);
        ipHeader.setTarget(gid, port);
        ipHeader.hopLimit = DEFAULT_HOP_LIMIT;
    }

    static DatagramChannelPacketIo open(InetSocketAddress address) throws IOException {
        DatagramChannel channel = DatagramChannel.open(
                address.getAddress() instanceof Inet4Address
                        ? StandardProtocolFamily.INET
                        : StandardProtocolFamily.INET6);
        try {
            channel.bind(address);
            trySet(channel, StandardSocketOptions.SO_RCVBUF, BUFFER_BYTES);
            trySet(channel, StandardSocketOptions.SO_SNDBUF, BUFFER_BYTES);
            // The ICRC covers IPv4's flags. The option is found by name, because its module may be absent.
            for (SocketOption<?> option : channel.supportedOptions()) {
                if (option.name().equals("IP_DONTFRAGMENT")) trySet(channel, option, true);
            }
            return new DatagramChannelPacketIo(channel, address);
        } catch (IOException failure) {
            channel.close();
            throw failure;
        }
    }

    private static <T> void trySet(DatagramChannel channel, SocketOption<T> option, Object value) {
        try {
            channel.setOption(option, option.type().cast(value));
        } catch (IOException _) {
            // Some systems refuse a large buffer where Linux would grant a smaller one.
        }
    }

    @Override
    protected int maxPacketsPerBatch() {
        return 1;
    }

    @Override
    protected int transmit(GsoBatch[] batches, int count) {
        int dropped = 0;
        for (int i = 0; i < count; i++) {
            if (!send(batches[i])) dropped++;
        }
        return dropped;
    }

    private boolean send(GsoBatch batch) {
        if (batch.peer.trafficClass() != trafficClass)
            trySet(channel, StandardSocketOptions.IP_TOS, batch.peer.trafficClass());
        trafficClass = batch.peer.trafficClass();
        InetSocketAddress address = addresses.get(batch.peer);
        if (address == null) {
            address = new InetSocketAddress(
                    LinkLocal.withScope(batch.peer.gid().toInetAddress(), LinkLocal.scopeOf(local)), batch.peer.port());
            addresses.put(batch.peer, address);
        }
        try {
            return channel.send(outgoing.window(batch.offset, batch.bytes), address) > 0;
        } catch (IOException _) {
            return false;
        }
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // The JDK returns the same object while the sender stays the same.
    public int receive(Sink sink) {
        int count = 0;
        try {
            for (; count < PACKETS_PER_RECEIVE; count++) {
                ByteBuffer buffer = incoming.window(0, incoming.bytes().capacity());
                if (!(channel.receive(buffer) instanceof InetSocketAddress sender)) break;
                if (sender != lastSender) ipHeader.setSource(Gid.of(sender.getAddress()), sender.getPort());
                lastSender = sender;
                sink.onPacket(ipHeader, incoming, 0, buffer.position());
            }
        } catch (IOException _) {
            // Windows reports here that an earlier packet found no listener. To the protocol, that is a loss.
        }
        return count;
    }

    @Override
    boolean await(long nanos, boolean watching) {
        try {
            key.interestOps(watching ? SelectionKey.OP_READ : 0);
            return (nanos == 0 ? selector.selectNow(_ -> {}) : selector.select(_ -> {}, Math.ceilDiv(nanos, 1_000_000)))
                    > 0;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    void wakeup() {
        selector.wakeup();
    }

    @Override
    void close() {
        try (channel) {
            selector.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
