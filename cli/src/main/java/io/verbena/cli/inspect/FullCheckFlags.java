package io.verbena.cli.inspect;

import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The flags of {@code doctor --full}. */
final class FullCheckFlags {
    static final int MAX_SECONDS = 3600;
    private static final double DEFAULT_SECONDS = 8;

    @Option(
            names = "--full",
            description =
                    "Test one device for a few minutes, with every byte checked, and write a report to attach to a bug.")
    boolean isOn;

    @Option(
            names = {"-d", "--device"},
            paramLabel = "DEVICE",
            description = "The device for --full. Default: VERBENA_DEVICE, or else the only NIC.")
    @Nullable
    String device;

    @Option(
            names = "--report",
            paramLabel = "FILE",
            description = "Where --full writes its report. Default: a new file, verbena-doctor-DEVICE-TIME.txt.")
    @Nullable
    Path report;

    @Option(
            names = "--seconds",
            paramLabel = "S",
            description = "How long --full measures each test of a transport. The caller's value counts. Default: 8.")
    @Nullable
    Double seconds;

    void check(CommandLine command) {
        if (!isOn && (device != null || report != null || seconds != null))
            throw new ParameterException(command, "-d, --report and --seconds need --full.");
        if (!(seconds() > 0 && seconds() <= MAX_SECONDS))
            throw new ParameterException(command, "--seconds must be above 0 and at most %d.".formatted(MAX_SECONDS));
    }

    double seconds() {
        return seconds == null ? DEFAULT_SECONDS : seconds;
    }

    /** Returns the device to test. It need not exist, because the report then says why a NIC is missing. */
    String device(CommandLine command, ContextOptions options) {
        String named = (device != null ? device : options.device()).strip();
        if (!named.isEmpty()
                && !named.contains(",")
                && !List.of(DeviceChoice.AUTO, "tcp").contains(named)) return named;
        List<String> nics = Device.names().stream().filter(DeviceSetup::isNic).toList();
        if (named.equals(DeviceChoice.AUTO) && nics.size() == 1) return nics.getFirst();
        throw new ParameterException(
                command,
                "--full tests one RDMA device. Name it with -d: %s.".formatted(String.join(", ", Device.names())));
    }
}
