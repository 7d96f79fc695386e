package io.verbena.cli.coordinator;

import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.SecretFlag;
import io.verbena.cli.support.TcpSetup;
import io.verbena.control.Coordinator;
import io.verbena.transport.ContextOptions;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code verbena coordinator}: runs the embedded control plane in a process of its own. */
@Command(
        name = "coordinator",
        description = "Serves the control plane of one remote-memory deployment, until it is stopped.",
        footer = {"", "It stores nothing, and may be restarted while the nodes run."},
        sortOptions = false)
public final class CoordinatorCommand implements Callable<Integer> {
    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Option(
            names = "--listen",
            required = true,
            paramLabel = "[HOST:]PORT",
            converter = HostPort.ToListenOn.class,
            description = "Where the nodes find it. A bare port is on loopback only, unless there is a secret.")
    @SuppressWarnings("NullAway.Init")
    HostPort listen;

    @Mixin
    SecretFlag secret = new SecretFlag();

    @Override
    public Integer call() throws InterruptedException {
        ContextOptions options = secret.options().build();
        boolean hasSecret = options.secret().isPresent();
        InetSocketAddress address = listen.host().isEmpty() && !hasSecret
                ? new InetSocketAddress(InetAddress.getLoopbackAddress(), listen.port())
                : TcpSetup.toListenOn(listen);
        try (Coordinator coordinator = Coordinator.listen(options, address)) {
            PrintWriter messages = spec.commandLine().getErr();
            messages.println(whoMayJoin(coordinator.address(), hasSecret));
            messages.println("listening on " + HostPort.of(coordinator.address()));
            messages.flush();
            new CountDownLatch(1).await();
        }
        return CommandLine.ExitCode.OK;
    }

    private static String whoMayJoin(InetSocketAddress address, boolean hasSecret) {
        boolean isLoopback = address.getAddress().isLoopbackAddress();
        if (hasSecret)
            return isLoopback
                    ? "loopback only: nodes of this host that have the secret can join"
                    : "open to other hosts: nodes that have the secret can join";
        if (!isLoopback)
            return "open to other hosts, with no secret: whoever reaches this port can join, and read and write every region. Give --secret-file to keep others out.";
        return "loopback only, with no secret: only nodes of this host can join. For other hosts give --secret-file, or name an address, as in --listen 0.0.0.0:%d."
                .formatted(address.getPort());
    }
}
