package io.verbena.cli.rping;

import io.verbena.base.Fabric;
import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.cli.support.TcpSetup;
import io.verbena.internal.util.IpRoutes;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** {@code verbena rping}: chooses the device, and connects through its connection manager. */
@Command(
        name = "rping",
        description =
                "Connects by the RDMA connection manager, and pings by READ and WRITE. Also against rdma-core's rping.",
        sortOptions = false)
public final class RpingCommand implements Callable<Integer> {
    /** These are the limits of rdma-core's program. */
    private static final int MIN_BYTES = 23;

    private static final int MAX_BYTES = 65_535;

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Option(names = "-s", description = "Be the server, for one client.")
    boolean isServer;

    @Option(names = "-c", description = "Be the client.")
    boolean isClient;

    @Option(
            names = "-a",
            paramLabel = "ADDRESS",
            description = "The server's address. A server on a NIC or shm takes any by default, and on udp loopback.")
    @Nullable
    String host;

    @Option(names = "-p", paramLabel = "PORT", description = "The server's port. Default: ${DEFAULT-VALUE}.")
    int port = 7174;

    @Option(names = "-C", paramLabel = "COUNT", description = "How many pings the client makes. Default: no end.")
    int count;

    @Option(
            names = "-S",
            paramLabel = "BYTES",
            description = "The size of a ping, the same at both ends. Default: ${DEFAULT-VALUE}.")
    int bytes = 64;

    @Option(names = "-v", description = "Print the data of each ping.")
    boolean isVerbose;

    @Option(names = "-V", description = "At the client, check the data that comes back.")
    boolean validates;

    @Option(
            names = "-d",
            paramLabel = "DEVICE",
            description = "The device. Default: the NIC that has this end's address, or else udp.")
    String device = DeviceChoice.AUTO;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help message and exit.")
    boolean wantsHelp;

    @Override
    public Integer call() throws InterruptedException {
        checkUsage();
        ContextOptions options = ContextOptions.defaults();
        InetSocketAddress address = TcpSetup.toListenOn(new HostPort(host == null ? "" : host.strip(), port));
        InetAddress local = isServer ? address.getAddress() : sourceFor(address);
        String name = device.equals(DeviceChoice.AUTO) ? deviceAt(local) : device;
        try (Device opened = Device.open(name, local.isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : local);
                var end = new RpingEnd(opened, bytes, new PeerTimeout(options.connectTimeout()))) {
            QueuePairOptions.Builder pair = QueuePairOptions.builder()
                    .trafficClass(options.trafficClass())
                    .hopLimit(options.hopLimit());
            if (isServer) end.accept(listen(end, opened, address), pair);
            else end.connect(address, pair);
            message("path: " + name);
            if (isServer) new RpingServer(end, text -> show("server ping data: " + text)).run();
            else new RpingClient(end, validates, text -> show("ping data: " + text)).run(count);
        }
        return ExitCode.OK;
    }

    private void checkUsage() {
        String error = isServer == isClient
                ? "Give -s for the server or -c for the client."
                : isClient && (host == null || host.isBlank())
                        ? "The client needs the server's address. Give it with -a."
                        : port < (isServer ? 0 : 1) || port > 0xFFFF
                                ? "-p takes a port up to 65535, not " + port + "."
                                : count < 0
                                        ? "-C takes a count from 0, not " + count + "."
                                        : bytes < MIN_BYTES || bytes > MAX_BYTES
                                                ? "-S takes from %d to %d bytes, not %d."
                                                        .formatted(MIN_BYTES, MAX_BYTES, bytes)
                                                : null;
        if (error != null) throw new ParameterException(spec.commandLine(), error);
    }

    private static InetAddress sourceFor(InetSocketAddress server) {
        try {
            return IpRoutes.localAddressFor(server.getAddress());
        } catch (IOException failure) {
            throw new CommandFailure(
                    "This host has no route to %s. Check the address.".formatted(HostPort.of(server)), failure);
        }
    }

    private static String deviceAt(InetAddress local) {
        return Device.names().stream()
                .filter(name -> DeviceSetup.isNic(name) && mayHave(name, local))
                .findFirst()
                .orElse("udp");
    }

    /** On InfiniBand the GIDs do not tell which IP addresses a NIC has. */
    private static boolean mayHave(String nic, InetAddress local) {
        try (Device device = Device.open(nic)) {
            return !local.isLoopbackAddress()
                    && device.ports().stream()
                            .filter(port -> port.state() == PortState.ACTIVE)
                            .flatMap(port -> port.gids().stream())
                            .anyMatch(entry -> local.isAnyLocalAddress()
                                    || entry.fabric() == Fabric.INFINIBAND
                                    || entry.gid().equals(Gid.of(local)));
        } catch (RdmaException _) {
            return false;
        }
    }

    /** A udp device has one address, which is what callers need to know. */
    private ConnectionListener listen(RpingEnd end, Device opened, InetSocketAddress address) {
        boolean isUdp =
                !DeviceSetup.isNic(opened.name()) && opened.defaultPath().port().linkLayer() == LinkLayer.ETHERNET;
        ConnectionListener listener = end.manager.listen(
                isUdp && address.getAddress().isAnyLocalAddress()
                        ? new InetSocketAddress(opened.defaultPath().gid().gid().toInetAddress(), port)
                        : address);
        message("listening on " + HostPort.of(listener.address()));
        return listener;
    }

    private void message(String line) {
        spec.commandLine().getErr().println(line);
        spec.commandLine().getErr().flush();
    }

    private void show(String line) {
        if (!isVerbose) return;
        spec.commandLine().getOut().println(line.replaceAll("[^ -~]", "?"));
        spec.commandLine().getOut().flush();
    }
}
