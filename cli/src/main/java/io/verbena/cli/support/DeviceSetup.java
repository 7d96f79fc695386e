package io.verbena.cli.support;

import io.verbena.base.Limit;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import io.verbena.verbs.QueuePairOptions;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Applies a context's options to a device that a command opens itself, so that the verbs go where the transports go. */
public record DeviceSetup(String name, InetAddress localAddress, ContextOptions options) {
    /** Returns the setup for queue pairs whose peers are on the same host. */
    public static DeviceSetup onThisHost(String name, ContextOptions options) {
        InetAddress local =
                networkAddress(options).or(options.path()::localAddress).orElseGet(InetAddress::getLoopbackAddress);
        return new DeviceSetup(name, local, options);
    }

    /** Returns this host's address in the network that the options name, or empty if they name none. */
    public static Optional<InetAddress> networkAddress(ContextOptions options) {
        if (options.network().isEmpty()) return Optional.empty();
        try (Context context = Context.open(options.toBuilder().device("tcp").build())) {
            return context.networkAddress();
        }
    }

    public static boolean isNic(String name) {
        return !name.equals("shm") && !name.matches("udp(:.*)?");
    }

    /** Soft-RoCE has no PCI device, and sysfs names its network interface as its parent. */
    public boolean isSoftRoce() {
        return sysFs().filter(nic -> Files.exists(nic.resolve("parent"))).isPresent();
    }

    /** Returns the folder that sysfs has for a NIC of this name, whether or not there is such a NIC. */
    public Optional<Path> sysFs() {
        return isNic(name) && name.matches("\\w[\\w.:-]*")
                ? Optional.of(Path.of("/sys/class/infiniband", name))
                : Optional.empty();
    }

    public Device open() {
        return Device.open(name, localAddress);
    }

    /** The options' port, GID and fabric apply only to NICs. */
    public PathOptions pathOptions() {
        PathOptions.Builder path = isNic(name) ? options.path().toBuilder() : PathOptions.builder();
        return path.localAddress(localAddress).build();
    }

    public QueuePairOptions.Builder queuePairOptions(Device device, LocalPath path) {
        return QueuePairOptions.builder()
                .path(path)
                .partitionKeyIndex(partitionKeyIndex(device))
                .trafficClass(options.trafficClass())
                .serviceLevel(options.serviceLevel())
                .hopLimit(options.hopLimit());
    }

    /** Only NICs have partitions. */
    public int partitionKeyIndex(Device device) {
        if (!isNic(name)) return 0;
        int index = options.partitionKeyIndex();
        long keys = device.limit(Limit.PARTITION_KEYS);
        if (index == 0 || index < keys) return index;
        throw new CommandFailure("%s has no partition at index %d. Set VERBENA_PARTITION_KEY_INDEX to at most %d."
                .formatted(name, index, Math.max(0, keys - 1)));
    }
}
