package io.verbena.cli.inspect;

import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.OptionalInt;

/** What a report says about a host's software, its device and its settings. The secret is never among the settings. */
final class HostFacts {
    private static final String UNKNOWN = "unknown";

    private HostFacts() {}

    static List<String> of(DeviceSetup setup) {
        List<String> facts = new ArrayList<>(List.of(
                "Verbena: "
                        + Objects.requireNonNullElse(
                                HostFacts.class.getPackage().getImplementationVersion(), "unpackaged"),
                "JDK: %s, %s".formatted(Runtime.version(), System.getProperty("java.vendor")),
                "kernel: %s %s, %s, %d processors"
                        .formatted(
                                System.getProperty("os.name"),
                                System.getProperty("os.version"),
                                System.getProperty("os.arch"),
                                Runtime.getRuntime().availableProcessors())));
        facts.addAll(settings(setup.options()));
        String device = setup.name();
        facts.add("device: " + device);
        if (!DeviceSetup.isNic(device)) facts.add("  driver: Verbena's own");
        else if (setup.isSoftRoce()) facts.add("  driver: the kernel's Soft-RoCE");
        else setup.sysFs().map(HostFacts::identity).ifPresent(facts::addAll);
        DevicesCommand.linesFor(device).stream().skip(1).forEach(facts::add);
        return facts;
    }

    private static List<String> settings(ContextOptions options) {
        return List.of(
                "path options: port %s, GID index %s, fabric %s, network %s"
                        .formatted(
                                orAny(options.path().port()),
                                orAny(options.path().gidIndex()),
                                options.path().fabric().map(Enum::name).orElse("any"),
                                options.network().orElse("any")),
                "queue pair options: partition key index %d, service level %d, traffic class %d, hop limit %d"
                        .formatted(
                                options.partitionKeyIndex(),
                                options.serviceLevel(),
                                options.trafficClass(),
                                options.hopLimit()),
                "timeouts: connect %s, peer %s"
                        .formatted(new PeerTimeout(options.connectTimeout()), new PeerTimeout(options.peerTimeout())));
    }

    private static String orAny(OptionalInt value) {
        return value.isPresent() ? Integer.toString(value.getAsInt()) : "any";
    }

    /** Reads sysfs, which also knows a NIC that cannot be opened. */
    static List<String> identity(Path nic) {
        return List.of(
                "  driver: " + linkTarget(nic.resolve("device/driver")),
                "  firmware: " + read(nic.resolve("fw_ver")),
                "  board: " + read(nic.resolve("board_id")),
                "  PCI vendor: %s, device: %s"
                        .formatted(read(nic.resolve("device/vendor")), read(nic.resolve("device/device"))));
    }

    private static String read(Path file) {
        try {
            String text = Files.readString(file).strip();
            return text.isEmpty() ? UNKNOWN : text;
        } catch (IOException _) {
            return UNKNOWN;
        }
    }

    private static String linkTarget(Path link) {
        try {
            return String.valueOf(Files.readSymbolicLink(link).getFileName());
        } catch (IOException _) {
            return UNKNOWN;
        }
    }
}
