package io.verbena.cli.coordinator;

import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.SecretFlag;
import io.verbena.cli.support.Tcp;
import io.verbena.control.Coordinator;
import java.io.PrintWriter;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The embedded control plane, in a process of its own. */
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
            description = "Where the nodes find it.")
    @SuppressWarnings("NullAway.Init")
    HostPort listen;

    @Mixin
    SecretFlag secret = new SecretFlag();

    @Override
    public Integer call() throws InterruptedException {
        try (Coordinator coordinator = Coordinator.listen(secret.options().build(), Tcp.toListenOn(listen))) {
            PrintWriter messages = spec.commandLine().getErr();
            messages.println("listening on " + HostPort.of(coordinator.address()));
            messages.flush();
            new CountDownLatch(1).await();
        }
        return CommandLine.ExitCode.OK;
    }
}
