package io.verbena.cli.pingpong;

import io.verbena.base.QueuePairType;
import io.verbena.cli.support.PathFlags;
import io.verbena.cli.support.SizeConverter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The flags of rdma-core's {@code ibv_rc_pingpong}, plus {@code --type} and {@code --exchange}. */
final class PingPongFlags {
    @Parameters(arity = "0..1", paramLabel = "HOST", description = "The server. Without one, this is the server.")
    @Nullable
    String host;

    @Option(
            names = {"-p", "--port"},
            paramLabel = "PORT",
            description = "The TCP port. Default: 18515.")
    int tcpPort = 18515;

    @Option(
            names = {"-d", "--ib-dev"},
            paramLabel = "DEVICE",
            description = "Default: the first NIC, or shm.")
    String device = "auto";

    @Mixin
    PathFlags path = new PathFlags();

    @Option(
            names = {"-s", "--size"},
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "Default: 4096, or 1024 for ud and sideway.")
    @Nullable
    Long size;

    @Option(
            names = {"-m", "--mtu"},
            paramLabel = "BYTES",
            description = "The path MTU, the same at both ends. Default: 1024.")
    int mtu = 1024;

    @Option(
            names = {"-r", "--rx-depth"},
            paramLabel = "N",
            description = "Receives to keep posted. Default: 500.")
    int receiveDepth = 500;

    @Option(
            names = {"-n", "--iters", "--iter"},
            paramLabel = "N",
            description = "Round trips. Default: 1000.")
    int iterations = 1000;

    @Option(
            names = {"-l", "--sl"},
            paramLabel = "LEVEL",
            description = "The service level. Default: 0.")
    int serviceLevel;

    @Option(
            names = {"-e", "--events"},
            description = "Sleep on completion events, and do not busy-poll.")
    boolean events;

    @Option(
            names = {"-c", "--chk"},
            description = "Check the received buffer. Give it at both ends.")
    boolean check;

    @Option(
            names = {"-t", "--ts"},
            description = "Report the time between receives, by the device's timestamps.")
    boolean timestamps;

    @Option(names = "--type", paramLabel = "rc|uc|ud", description = "Default: rc.")
    QueuePairType type = QueuePairType.RC;

    @Option(
            names = "--exchange",
            paramLabel = "rdma-core|sideway",
            description = "The peer's way to swap addresses. Default: rdma-core.")
    AddressFormat exchange = AddressFormat.RDMA_CORE;

    boolean isClient() {
        return host != null;
    }

    long size() {
        return size != null ? size : type == QueuePairType.UD || exchange == AddressFormat.SIDEWAY ? 1024 : 4096;
    }

    /** Returns the message for the first invalid flag, or empty if all are valid. */
    Optional<String> usageError() {
        if (tcpPort < (isClient() ? 1 : 0) || tcpPort > 0xFFFF)
            return Optional.of("--port must be from 1 to 65535, or 0 on a server.");
        if (Integer.bitCount(mtu) != 1 || mtu < 256 || mtu > 4096)
            return Optional.of("--mtu must be 256, 512, 1024, 2048 or 4096.");
        if (iterations < 1 || receiveDepth < 1) return Optional.of("--iters and --rx-depth must be at least 1.");
        if (serviceLevel < 0 || serviceLevel > 15) return Optional.of("--sl must be from 0 to 15.");
        return size() > 1L << 31 ? Optional.of("--size must be at most 2 GiB.") : Optional.empty();
    }
}
