package io.verbena.cli.inspect;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;

import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.PeerTextSanitizer;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The report of {@code doctor --full}. Each line goes to the file and to standard output at once, so that the report
 * survives a driver that crashes the JVM.
 */
final class DoctorReport implements AutoCloseable {
    private static final DateTimeFormatter TIME_IN_NAME =
            DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss").withZone(ZoneOffset.UTC);

    private final Instant start = Instant.now();
    private final List<Severity> severities = new ArrayList<>();
    private final Path path;
    private final OutputStream file;
    private final PrintWriter out;
    private @Nullable IOException writeFailure;

    private DoctorReport(Path path, OutputStream file, PrintWriter out) {
        this.path = path.toAbsolutePath();
        this.file = file;
        this.out = out;
    }

    /** Replaces the named file, or else makes a new file in the working directory. Throws if it cannot be written. */
    static DoctorReport create(@Nullable Path named, String device, PrintWriter out) {
        String stem =
                "verbena-doctor-%s-%s".formatted(device.replaceAll("\\W", "_"), TIME_IN_NAME.format(Instant.now()));
        for (int attempt = 1; ; attempt++) {
            Path path = named != null ? named : Path.of(stem + (attempt == 1 ? "" : "-" + attempt) + ".txt");
            try {
                OutputStream file =
                        named != null ? Files.newOutputStream(path) : Files.newOutputStream(path, CREATE_NEW);
                return new DoctorReport(path, file, out).begin();
            } catch (FileAlreadyExistsException _) {
                // Another doctor has started in the same second, so the next attempt adds a number.
            } catch (IOException failure) {
                throw unwritable(path, failure);
            }
        }
    }

    private DoctorReport begin() {
        print("Report of `verbena doctor --full`, " + start.truncatedTo(ChronoUnit.SECONDS));
        if (writeFailure != null) close();
        return this;
    }

    Path path() {
        return path;
    }

    void heading(String title) {
        print("");
        print("== " + title);
    }

    /** A fact is indented, so that one from the peer cannot pass for a heading or a result. */
    void fact(String text) {
        print("      " + text);
    }

    void add(CheckResult result) {
        severities.add(result.severity());
        print(result.toString());
    }

    /** Writes the summary, and returns whether nothing has failed. */
    boolean finish() {
        heading("Summary");
        print("%d passed, %d failed, %d lacking, in %d s"
                .formatted(
                        count(Severity.OK),
                        count(Severity.FAIL),
                        count(Severity.LACK),
                        start.until(Instant.now(), ChronoUnit.SECONDS)));
        if (writeFailure == null) out.println("report: " + path);
        out.flush();
        return count(Severity.FAIL) == 0;
    }

    private long count(Severity severity) {
        return severities.stream().filter(severity::equals).count();
    }

    /** After a failure to write, the checks go on, because standard output still gets the report. */
    private void print(String text) {
        String line = PeerTextSanitizer.printable(text.replace('\n', ' ').getBytes(UTF_8));
        try {
            if (writeFailure == null) file.write((line + "\n").getBytes(UTF_8));
        } catch (IOException failure) {
            writeFailure = failure;
        }
        out.println(line);
        out.flush();
    }

    @Override
    public void close() {
        try {
            file.close();
        } catch (IOException failure) {
            throw unwritable(path, failure);
        }
        if (writeFailure != null) throw unwritable(path, writeFailure);
    }

    private static CommandFailure unwritable(Path path, IOException failure) {
        String why = switch (failure) {
            case NoSuchFileException _ -> "its folder does not exist";
            case AccessDeniedException _ -> "permission denied";
            case FileSystemException other -> other.getReason();
            default -> failure.getMessage();
        };
        return new CommandFailure(
                "Cannot write the report to %s (%s). Name another file with --report.".formatted(path, why), failure);
    }
}
