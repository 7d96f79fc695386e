package io.verbena.cli.pipe;

import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.SecretFlag;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.FileInputStream;
import java.io.PrintWriter;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code verbena pipe}: parses the arguments, and runs the sender or the listener on the chosen transport. */
@Command(
        name = "pipe",
        description = "Like netcat: the connecting side's standard input comes out of the listener's standard output.",
        footer = {"", "Both ends exit 0 only if every byte has been written out."},
        sortOptions = false)
public final class PipeCommand implements Callable<Integer> {
    enum Via {
        STREAM,
        MESSAGING,
        MULTIRAIL
    }

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Parameters(
            paramLabel = "HOST:PORT",
            arity = "0..1",
            converter = HostPort.ToConnectTo.class,
            description = "The listener to send to.")
    @Nullable
    HostPort target;

    @Option(
            names = "--listen",
            paramLabel = "[HOST:]PORT",
            converter = HostPort.ToListenOn.class,
            description = "Receive from one sender.")
    @Nullable
    HostPort listen;

    @Option(
            names = "--via",
            paramLabel = "TRANSPORT",
            description = "stream, which is the default, messaging or multirail.")
    Via via = Via.STREAM;

    @Option(
            names = {"-d", "--device"},
            paramLabel = "DEVICE[,DEVICE...]",
            description = "Default: auto, the first that works of shm, the NICs, tcp and udp.")
    @Nullable
    String device;

    @Mixin
    SecretFlag secret = new SecretFlag();

    private final StandardStreams streams;

    public PipeCommand(StandardStreams streams) {
        this.streams = streams;
    }

    @Override
    public Integer call() throws InterruptedException {
        if ((listen == null) == (target == null)) {
            throw new ParameterException(spec.commandLine(), "Give either --listen [HOST:]PORT or HOST:PORT.");
        }
        ContextOptions.Builder options = secret.options();
        if (device != null) options.device(device);
        PrintWriter messages = spec.commandLine().getErr();
        try (Context context = Context.open(options.build());
                var progress = new PipeProgress(messages)) {
            if (listen != null) receive(context, listen, progress);
            else if (target != null) send(context, target, progress);
        }
        return CommandLine.ExitCode.OK;
    }

    private void receive(Context context, HostPort address, PipeProgress progress) throws InterruptedException {
        switch (via) {
            case STREAM -> StreamPipe.receive(context, address, new PipeOutput(streams), progress);
            case MESSAGING -> MessagingPipe.receive(context, address, new PipeOutput(streams), progress);
            case MULTIRAIL -> MultirailPipe.receive(context, address, new PipeOutput(streams), progress);
        }
    }

    private void send(Context context, HostPort listener, PipeProgress progress) throws InterruptedException {
        FileInputStream input = streams.input();
        switch (via) {
            case STREAM -> StreamPipe.send(context, listener, input.getChannel(), progress);
            case MESSAGING -> MessagingPipe.send(context, listener, input, progress);
            case MULTIRAIL -> MultirailPipe.send(context, listener, input.getChannel(), progress);
        }
    }
}
