package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.util.List;

/** Runs the command line for a test. */
final class Cli {
    private Cli() {}

    static List<String> command(String arguments) {
        return ChildProcess.javaCommand(Verbena.class, arguments.split(" ", -1));
    }

    /** Runs the command on a thread of this JVM, which saves the second of processor time that a JVM takes to start. */
    static ChildProcess start(String arguments) {
        return new CommandThread(arguments).child();
    }

    /** Runs the command in a JVM of its own, so that it can be signalled and has real standard streams. */
    static ChildProcess startProcess(String arguments) {
        return ChildProcess.start(command(arguments));
    }

    static ChildProcess startWithTimeout(String connectTimeout, String arguments) {
        return ChildProcess.start(
                ChildProcess.under(List.of("env", "VERBENA_CONNECT_TIMEOUT=" + connectTimeout), command(arguments)));
    }

    static int portOf(ChildProcess listener) throws InterruptedException {
        String address = listener.awaitError("listening on ");
        return Integer.parseInt(address.substring(address.lastIndexOf(':') + 1));
    }

    /** Checks that a failure consists of its exit status and one or two lines. */
    static void assertFails(ChildProcess child, int status, String hint) throws InterruptedException {
        assertThat(child.awaitExit()).as("%s", child).isEqualTo(status);
        List<String> lines = child.errors().stream()
                .filter(line -> !line.matches("(path: |listening on ).*"))
                .toList();
        assertThat(lines).hasSizeBetween(1, 2);
        assertThat(String.join("\n", lines)).contains(hint).doesNotContain("Exception");
    }
}
