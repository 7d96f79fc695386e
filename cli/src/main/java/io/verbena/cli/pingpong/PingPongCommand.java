package io.verbena.cli.pingpong;

import io.verbena.base.Capability;
import io.verbena.cli.pingpong.AddressFormat.PingPongAddress;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.cli.support.TcpSetup;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.DoubleSummaryStatistics;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** {@code verbena pingpong}: connects, runs a {@link PingPong}, and prints the same lines as rdma-core's programs. */
@Command(
        name = "pingpong",
        description = "The classic ping-pong, also against ibv_rc_pingpong and its kin.",
        sortOptions = false)
public final class PingPongCommand implements Callable<Integer> {
    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Mixin
    PingPongFlags flags = new PingPongFlags();

    @Override
    public Integer call() throws IOException, InterruptedException {
        flags.usageError().ifPresent(usageError -> {
            throw new ParameterException(spec.commandLine(), usageError);
        });
        String name = flags.device.equals(DeviceChoice.AUTO) ? Device.names().getFirst() : flags.device;
        var timeout = new PeerTimeout(ContextOptions.defaults().connectTimeout());
        checkBeforeWaiting(name);
        try (Socket socket = openSocket(timeout);
                Device device = Device.open(name, socket.getLocalAddress())) {
            PingPong pingPong = connectToPeer(socket, timeout, device);
            report(pingPong, pingPong.run());
            return pingPong.invalidPages().isEmpty() ? ExitCode.OK : ExitCode.SOFTWARE;
        }
    }

    private void checkBeforeWaiting(String name) {
        try (Device device = Device.open(name)) {
            flags.path.check(device);
            boolean hasType = switch (flags.type) {
                case RC -> true;
                case UC -> device.supports(Capability.UC_QUEUE_PAIRS);
                case UD -> device.supports(Capability.UD_QUEUE_PAIRS);
            };
            if (!hasType)
                throw new CommandFailure(
                        "%s has no %s queue pairs. Use --type rc.".formatted(device.name(), flags.type));
            if (flags.timestamps && !device.supports(Capability.COMPLETION_TIMESTAMPS)) {
                throw new CommandFailure(device.name() + " has no completion timestamps. Leave -t out.");
            }
        }
    }

    private PingPong connectToPeer(Socket socket, PeerTimeout timeout, Device device) {
        spec.commandLine().getErr().println("path: " + device.name());
        var setup = new DeviceSetup(device.name(), socket.getLocalAddress(), ContextOptions.defaults());
        var pingPong = new PingPong(
                flags, timeout, device, flags.path.choose(device, socket), setup.partitionKeyIndex(device));
        PingPongAddress own = pingPong.localAddress();
        print("  local address:  %s", describe(own));
        PingPongHandshake.run(socket, timeout, flags.exchange, flags.isClient(), own, peer -> {
            print("  remote address: %s", describe(peer));
            pingPong.connect(peer);
        });
        return pingPong;
    }

    private Socket openSocket(PeerTimeout timeout) throws IOException {
        if (flags.host != null) return TcpSetup.connect(new HostPort(flags.host, flags.tcpPort), timeout);
        try (ServerSocket listener = TcpSetup.listen(
                new HostPort("", flags.tcpPort), spec.commandLine().getErr())) {
            return TcpSetup.accept(listener, timeout);
        }
    }

    private static String describe(PingPongAddress end) {
        return "LID 0x%04x, QPN 0x%06x, PSN 0x%06x, GID %s".formatted(end.lid(), end.queuePair(), end.psn(), end.gid());
    }

    private void report(PingPong pingPong, long nanos) {
        long bytes = 2 * flags.size() * flags.iterations;
        double micros = nanos / 1e3;
        print("%d bytes in %.2f seconds = %.2f Mbit/sec", bytes, micros / 1e6, 8 * bytes / micros);
        print("%d iters in %.2f seconds = %.2f usec/iter", flags.iterations, micros / 1e6, micros / flags.iterations);
        DoubleSummaryStatistics gaps = pingPong.nanosBetweenReceives();
        if (gaps.getCount() > 0) {
            print("Min time between receive completions = %.3f usec", gaps.getMin() / 1e3);
            print("Max time between receive completions = %.3f usec", gaps.getMax() / 1e3);
            print("Average time between receive completions = %.3f usec", gaps.getAverage() / 1e3);
        }
        pingPong.invalidPages().forEach(page -> print("invalid data in page %d", page));
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
    private void print(String format, Object... values) {
        spec.commandLine().getOut().println(String.format(Locale.ROOT, format, values));
    }
}
