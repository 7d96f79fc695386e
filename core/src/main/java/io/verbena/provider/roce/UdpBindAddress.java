package io.verbena.provider.roce;

import io.verbena.base.Gid;
import io.verbena.base.Mtu;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.LinkLocal;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The local address that a device name {@code udp:ADDRESS[:PORT]} gives, and the interface that has that address.
 *
 * @param port 0 if the device may choose the port
 */
record UdpBindAddress(InetAddress address, int port, NetworkInterface networkInterface) {
    /** An IPv6 address goes in brackets, which are optional if there is no port. */
    private static final Pattern NAME_PATTERN = Pattern.compile(
            "udp:(?:\\[([^\\]]+)]|([^:\\[\\]]+))(?::(\\d{1,5}))?|udp:([0-9a-fA-F]*:[^\\[\\]]*:[^\\[\\]]*)");

    /** The bytes of the UDP header, of the longest RoCE headers that come with a payload, and of the ICRC. */
    private static final int OVERHEAD_BYTES = 8 + 32 + 4;

    static UdpBindAddress parse(String name, InetAddress fallback) {
        if (name.equals(UdpDevice.NAME)) return of(name, fallback, 0);
        Matcher parts = NAME_PATTERN.matcher(name);
        if (!parts.matches())
            throw unavailable(
                    "'%s' is not udp:ADDRESS[:PORT], such as udp:10.0.0.5 or udp:[fd00::5]:4791.".formatted(name));
        int port = parts.group(3) == null ? 0 : Integer.parseInt(parts.group(3));
        if (port != 0 && (port < RoceAddressHandle.FIRST_OTHER_PORT || port > RoceAddressHandle.LAST_OTHER_PORT)) {
            throw unavailable("The port of %s must be from %d to %d, or left out."
                    .formatted(name, RoceAddressHandle.FIRST_OTHER_PORT, RoceAddressHandle.LAST_OTHER_PORT));
        }
        try {
            return of(
                    name,
                    InetAddress.getByName(parts.group(parts.group(1) != null ? 1 : parts.group(2) != null ? 2 : 4)),
                    port);
        } catch (UnknownHostException _) {
            throw unavailable("The host in %s is unknown. Give one of this host's addresses.".formatted(name));
        }
    }

    private static UdpBindAddress of(String name, InetAddress address, int port) {
        try {
            // All of 127/8 is local, although the interface lists only one address.
            boolean isLoopback4 = address instanceof Inet4Address && address.isLoopbackAddress();
            int scope = LinkLocal.scopeOf(address);
            NetworkInterface networkInterface = scope != 0
                    ? NetworkInterface.getByIndex(scope)
                    : NetworkInterface.getByInetAddress(isLoopback4 ? InetAddress.ofLiteral("127.0.0.1") : address);
            if (networkInterface == null) {
                throw unavailable(
                        "Cannot open %s: no interface here has the address %s. Name one that `ip address` shows."
                                .formatted(name, address.getHostAddress()));
            }
            return new UdpBindAddress(
                    LinkLocal.withScope(address, networkInterface.getIndex()), port, networkInterface);
        } catch (SocketException failure) {
            throw unavailable(
                    "Cannot open %s: the interfaces cannot be listed (%s).".formatted(name, failure.getMessage()));
        }
    }

    /** Returns the largest RoCE MTU that fits the interface's MTU. */
    Mtu mtu() {
        try {
            int room = networkInterface.getMTU()
                    - OVERHEAD_BYTES
                    - (address instanceof Inet4Address ? IpUdpHeader.IPV4_HEADER_BYTES : IpUdpHeader.IPV6_HEADER_BYTES);
            return networkInterface.getMTU() <= 0
                    ? Mtu.MTU_1024
                    : Mtu.of(Integer.highestOneBit(Math.clamp(room, 256, 4096)));
        } catch (SocketException _) {
            return Mtu.MTU_1024;
        }
    }

    /** Whether a RoCE NIC has this address, and so takes the packets for port 4791 before any socket sees them. */
    boolean belongsToRoceNic() {
        try (Stream<Path> devices = Files.list(Path.of("/sys/class/infiniband"))) {
            return devices.anyMatch(this::hasThisAddress);
        } catch (IOException _) {
            return false;
        }
    }

    /**
     * Whether packets to this address may come through a ConnectX, which is reported to take port 4791 for itself even if the
     * address is that of a pod, and in none of its GID tables. A container sees the host's PCI devices.
     */
    boolean mayBeBehindConnectX(Path sysfs) {
        try (Stream<Path> entries = Files.list(sysfs.resolve("bus/pci/drivers/mlx5_core"))) {
            return !address.isLoopbackAddress()
                    && entries.anyMatch(entry -> entry.getFileName().toString().contains(":"));
        } catch (IOException _) {
            return false;
        }
    }

    private boolean hasThisAddress(Path device) {
        try (Stream<Path> slots = Files.find(
                device.resolve("ports"), 3, (path, _) -> path.toString().contains("/gids/"))) {
            return slots.anyMatch(slot -> Gid.of(address).equals(gidIn(slot)));
        } catch (IOException | UncheckedIOException _) {
            return false;
        }
    }

    private static Gid gidIn(Path slot) {
        try {
            return Gid.parse(Files.readString(slot).strip());
        } catch (IOException | IllegalArgumentException _) {
            return Gid.ZERO;
        }
    }

    private static RdmaException unavailable(String message) {
        return new RdmaException(RdmaException.Kind.UNAVAILABLE, message);
    }
}
