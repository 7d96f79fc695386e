package io.verbena.internal.pool;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.GidEntry;
import io.verbena.base.RdmaException;
import io.verbena.internal.util.LinkLocal;
import io.verbena.internal.util.OptionChecks;
import io.verbena.verbs.Device;
import io.verbena.verbs.PathOptions;
import java.math.BigInteger;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InterfaceAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The network that is to carry a context's data, named by a subnet or by an interface. */
public final class DataNetwork {
    private static final Pattern SUBNET =
            Pattern.compile("\\[?([0-9A-Fa-f.:]*[.:][0-9A-Fa-f.:]*)]?(?:\\s*/\\s*(\\S*))?");
    private static final Pattern INTERFACE_NAME = Pattern.compile("[\\p{L}\\p{N}][\\p{L}\\p{N}_.:@ -]*");

    private final String name;

    /** A network that is named by its interface has no subnet. */
    private final @Nullable InetAddress subnet;

    private final int prefixBits;

    private DataNetwork(String name, @Nullable InetAddress subnet, int prefixBits) {
        this.name = name;
        this.subnet = subnet;
        this.prefixBits = prefixBits;
    }

    /** Throws {@link IllegalArgumentException} for anything but a subnet, an address or an interface's name. */
    public static DataNetwork parse(String text) {
        String name = text.strip();
        Matcher parts = SUBNET.matcher(name);
        boolean isAddress = parts.matches() && (name.contains(":") || Character.isDigit(name.charAt(0)));
        if (!isAddress && INTERFACE_NAME.matcher(name).matches()) return new DataNetwork(name, null, 0);
        try {
            if (!isAddress) throw new IllegalArgumentException();
            // The JDK would read "10.8.0" as 10.8.0.0, but "10.8" as 10.0.0.8.
            if (!parts.group(1).contains(":") && !parts.group(1).matches("\\d+(\\.\\d+){3}"))
                throw new IllegalArgumentException();
            InetAddress address = InetAddress.ofLiteral(parts.group(1));
            int maxBits = Byte.SIZE * address.getAddress().length;
            int bits = parts.group(2) == null ? maxBits : Integer.parseInt(parts.group(2));
            return new DataNetwork(name, address, OptionChecks.check("The prefix length", bits, 0, maxBits));
        } catch (IllegalArgumentException wrong) {
            throw new IllegalArgumentException(
                    "'%s' is not one subnet such as 10.8.0.0/24, or one interface such as eth1.".formatted(name),
                    wrong);
        }
    }

    /** Returns false for a network that is named by its interface. */
    public boolean isSubnet() {
        return subnet != null;
    }

    /** Returns whether the address, which the named interface has, lies in this network. */
    public boolean contains(InetAddress address, @Nullable String networkInterface) {
        if (subnet == null) return name.equals(networkInterface);
        int hostBits = Byte.SIZE * subnet.getAddress().length - prefixBits;
        return address.getClass() == subnet.getClass()
                && new BigInteger(1, address.getAddress())
                                .xor(new BigInteger(1, subnet.getAddress()))
                                .bitLength()
                        <= hostBits;
    }

    /**
     * Returns this host's address in the network: {@code preferred} if there is one, or else the first of IPv4, routable
     * IPv6 and link-local IPv6.
     *
     * @throws RdmaException if there is none
     */
    InetAddress localAddress(@Nullable InetAddress preferred) {
        List<InetAddress> matching = new ArrayList<>();
        var present = new StringJoiner(", ");
        try {
            for (NetworkInterface each : NetworkInterface.networkInterfaces().toList()) {
                if (!each.isUp()) continue;
                for (InterfaceAddress entry : each.getInterfaceAddresses()) {
                    InetAddress address = Gid.of(entry.getAddress()).toInetAddress();
                    if (contains(address, each.getName())) matching.add(LinkLocal.withScope(address, each.getIndex()));
                    if (address.isLoopbackAddress() || address.isLinkLocalAddress()) continue;
                    present.add("%s/%d on %s"
                            .formatted(address.getHostAddress(), entry.getNetworkPrefixLength(), each.getName()));
                }
            }
        } catch (SocketException failure) {
            throw unavailable("the interfaces cannot be listed (%s).".formatted(failure.getMessage()));
        }
        if (matching.isEmpty())
            throw unavailable("this host has no address there on an interface that is up. It has %s."
                    .formatted(present.setEmptyValue("only loopback and link-local addresses")));
        return matching.stream()
                .filter(address -> preferred == null || address.equals(preferred))
                .min(Comparator.comparing((InetAddress address) -> address instanceof Inet6Address)
                        .thenComparing(InetAddress::isLinkLocalAddress))
                .orElseThrow(() -> unavailable("VERBENA_LOCAL_ADDRESS lies outside it. Set only one of the two."));
    }

    private RdmaException unavailable(String why) {
        return new RdmaException(
                RdmaException.Kind.UNAVAILABLE, "Cannot use the network %s (VERBENA_NETWORK): %s".formatted(name, why));
    }

    /**
     * Narrows a NIC's options to its GID in this network. InfiniBand's GIDs are no IP addresses, and are left alone.
     *
     * @throws RdmaException if a RoCE NIC has no such GID
     */
    PathOptions narrow(Device nic, PathOptions options) {
        List<GidEntry> gids =
                nic.ports().stream().flatMap(port -> port.gids().stream()).toList();
        if (gids.stream().anyMatch(entry -> entry.fabric() == Fabric.INFINIBAND)) return options;
        List<InetAddress> inNetwork = gids.stream()
                .filter(entry -> contains(
                        entry.gid().toInetAddress(), entry.networkInterface().orElse(null)))
                .map(entry -> entry.gid().toInetAddress())
                .sorted(Comparator.comparing(InetAddress::isLinkLocalAddress))
                .toList();
        if (inNetwork.isEmpty()) throw unavailable(nic + " has no address there.");
        boolean hasLocal = options.localAddress().filter(inNetwork::contains).isPresent();
        return hasLocal
                ? options
                : options.toBuilder().localAddress(inNetwork.getFirst()).build();
    }
}
