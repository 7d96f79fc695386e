package io.verbena.cli;

import io.verbena.cli.coordinator.CoordinatorCommand;
import io.verbena.cli.inspect.DevicesCommand;
import io.verbena.cli.inspect.DoctorCommand;
import io.verbena.cli.perf.PerfCommand;
import io.verbena.cli.pingpong.PingPongCommand;
import io.verbena.cli.pipe.PipeCommand;
import io.verbena.cli.pipe.StandardStreams;
import io.verbena.cli.rping.RpingCommand;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.trace.TraceCommand;
import java.io.PrintWriter;
import java.util.Objects;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** The entry point of the command line. It turns every failure into a short message and an exit status. */
@Command(
        name = "verbena",
        description = "RDMA for the JVM.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Verbena.Version.class,
        usageHelpAutoWidth = true,
        subcommands = {
            PerfCommand.class,
            PipeCommand.class,
            CoordinatorCommand.class,
            TraceCommand.class,
            PingPongCommand.class,
            RpingCommand.class,
            DevicesCommand.class,
            DoctorCommand.class
        })
public final class Verbena {
    @Option(names = "--debug", scope = ScopeType.INHERIT, description = "Print a stack trace with an error.")
    boolean debug;

    private Verbena() {}

    public static void main(String[] arguments) {
        System.getProperties().putIfAbsent("java.util.logging.SimpleFormatter.format", "%5$s%6$s%n");
        System.exit(commandLine(StandardStreams.ofThisProcess()).execute(arguments));
    }

    static CommandLine commandLine(StandardStreams streams) {
        var verbena = new Verbena();
        var factory = new CommandLine.IFactory() {
            @Override
            public <T> T create(Class<T> type) throws Exception {
                return type == PipeCommand.class
                        ? type.cast(new PipeCommand(streams))
                        : CommandLine.defaultFactory().create(type);
            }
        };
        return new CommandLine(verbena, factory)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExpandAtFiles(false)
                .setParameterExceptionHandler((failure, _) -> reportUsage(failure))
                .setExecutionExceptionHandler((failure, command, _) -> verbena.report(failure, command));
    }

    private static int reportUsage(ParameterException failure) {
        CommandLine command = failure.getCommandLine();
        String name = command.getCommandSpec().qualifiedName();
        command.getErr().printf("%s: %s%nSee '%s --help'.%n", name, failure.getMessage(), name);
        return ExitCode.USAGE;
    }

    private int report(Exception failure, CommandLine command) {
        PrintWriter errors = command.getErr();
        String message = CommandFailure.explainsItself(failure)
                ? failure.getMessage()
                : failure + ". Run with --debug to see where.";
        errors.printf("%s: %s%n", command.getCommandSpec().qualifiedName(), message);
        if (debug) failure.printStackTrace(errors);
        errors.flush();
        return ExitCode.SOFTWARE;
    }

    static final class Version implements CommandLine.IVersionProvider {
        @Override
        public String[] getVersion() {
            String version = Verbena.class.getPackage().getImplementationVersion();
            return new String[] {"verbena " + Objects.requireNonNullElse(version, "(unpackaged)")};
        }
    }
}
