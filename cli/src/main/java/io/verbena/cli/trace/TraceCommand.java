package io.verbena.cli.trace;

import io.verbena.cli.support.CommandFailure;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code verbena trace}: reads wire traces, and prints their totals. */
@Command(name = "trace", description = "Sums up the wire traces that VERBENA_TRACE=FILE writes.", sortOptions = false)
public final class TraceCommand implements Callable<Integer> {
    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Parameters(paramLabel = "FILE", arity = "1..*", description = "A trace, or - for standard input.")
    List<Path> files = List.of();

    @Option(names = "--json", description = "Print the sums as one JSON line.")
    boolean json;

    @Override
    public Integer call() {
        var summary = new TraceSummary();
        for (Path file : files) read(file, summary);
        PrintWriter results = spec.commandLine().getOut();
        if (json) results.println(TraceReport.json(summary));
        else TraceReport.print(summary, results);
        results.flush();
        return CommandLine.ExitCode.OK;
    }

    private static void read(Path file, TraceSummary summary) {
        long recordsBefore = summary.total.records;
        boolean hasBytes;
        try (InputStream input = file.toString().equals("-") ? System.in : Files.newInputStream(file)) {
            hasBytes = new TraceReader(summary).read(input);
        } catch (IOException failure) {
            String why = failure instanceof NoSuchFileException
                    ? "there is no such file"
                    : failure instanceof AccessDeniedException ? "permission denied" : failure.getMessage();
            throw new CommandFailure(
                    "Cannot read %s (%s). Give the file that VERBENA_TRACE named.".formatted(file, why), failure);
        }
        if (hasBytes && summary.total.records == recordsBefore) {
            throw new CommandFailure(
                    "No line of %s is a record. Give a trace as VERBENA_TRACE wrote it: one JSON object on each line, in UTF-8, not compressed."
                            .formatted(file));
        }
    }
}
