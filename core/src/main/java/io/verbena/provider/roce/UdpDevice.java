package io.verbena.provider.roce;

import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.ServiceThread;
import io.verbena.provider.soft.WorkerService;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The {@code udp} device: an engine on a UDP socket. */
public final class UdpDevice extends RoceDevice implements ServiceThread.Waiter {
    public static final String NAME = "udp";

    /** The system property that selects {@link DatagramChannelPacketIo} on Linux too. */
    private static final String PORTABLE_PROPERTY = "verbena.udp.portable";

    private static final int PORT_ATTEMPTS = 100;
    private static final Path SYSFS = Path.of("/sys");

    private final String name;
    private final SocketPacketIo packetIo;
    private final ServiceThread service = new ServiceThread(this, this);
    private volatile boolean shouldWatch = true;
    /** Whether a packet will end the service thread's current or next sleep. */
    private volatile boolean isWatching;
    /** Only the service thread uses this field. */
    private boolean hasPackets;

    private UdpDevice(String name, RandomGenerator random, SocketPacketIo packetIo, UdpBindAddress address) {
        super(random, packetIo, address.mtu(), address.networkInterface().getName());
        this.name = name;
        this.packetIo = packetIo;
    }

    public static boolean isNamed(String name) {
        return name.equals(NAME) || name.startsWith(NAME + ":");
    }

    /** A name without an address binds to {@code fallback}. */
    public static UdpDevice open(String name, InetAddress fallback) {
        UdpBindAddress address = UdpBindAddress.parse(name, fallback);
        var random = new SecureRandom();
        var device = new UdpDevice(name, random, bind(name, address, random), address);
        device.startEngine();
        device.service.start();
        return device;
    }

    private static SocketPacketIo bind(String name, UdpBindAddress address, RandomGenerator random) {
        int first = address.port() != 0 ? address.port() : RoceAddressHandle.ROCE_PORT;
        if (first == RoceAddressHandle.ROCE_PORT && address.port() != 0 && address.belongsToRoceNic()) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot open %s: a RoCE device takes that port's packets. Leave the port out.".formatted(name));
        }
        SocketPacketIo packetIo =
                address.port() == 0 && (address.belongsToRoceNic() || address.mayBeBehindConnectX(SYSFS))
                        ? null
                        : tryBind(name, address.address(), first);
        for (int i = 0; packetIo == null && address.port() == 0 && i < PORT_ATTEMPTS; i++) {
            int port = random.nextInt(RoceAddressHandle.FIRST_OTHER_PORT, RoceAddressHandle.LAST_OTHER_PORT + 1);
            if (port != RoceAddressHandle.ROCE_PORT) packetIo = tryBind(name, address.address(), port);
        }
        if (packetIo != null) return packetIo;
        throw new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "Cannot open %s: UDP port %d is in use. Give another, or leave it out.".formatted(name, first));
    }

    /** Returns null if the port is taken. */
    private static @Nullable SocketPacketIo tryBind(String name, InetAddress address, int port) {
        var local = new InetSocketAddress(address, port);
        try {
            return Linux.IS_SUPPORTED && !Boolean.getBoolean(PORTABLE_PROPERTY)
                    ? LinuxPacketIo.open(local)
                    : DatagramChannelPacketIo.open(local);
        } catch (BindException _) {
            return null;
        } catch (SystemCallException failure) {
            if (failure.errno() != Errno.EADDRINUSE) throw failure;
            return null;
        } catch (IOException failure) {
            throw new RdmaException(
                    RdmaException.Kind.FAILED, "Cannot open %s (%s).".formatted(name, failure.getMessage()), failure);
        }
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public WorkerService service() {
        return service;
    }

    @Override
    protected void setWakeOnPacket(boolean watching) {
        shouldWatch = watching;
        if (watching && !isWatching && !service.isCurrentThread()) packetIo.wakeup();
    }

    @Override
    protected boolean hasPacketsWaiting() {
        return hasPackets;
    }

    @Override
    public void await(long nanos) {
        boolean watching = shouldWatch;
        isWatching = watching;
        // An owner that sets shouldWatch between the two lines above may send no wake-up, so read it again.
        hasPackets = packetIo.await(nanos, watching || shouldWatch);
    }

    @Override
    public void wakeup() {
        packetIo.wakeup();
    }

    @Override
    public void close() {
        service.stop();
        packetIo.close();
    }
}
