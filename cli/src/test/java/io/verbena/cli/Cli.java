package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.Child;
import java.util.List;

/** Runs the command line in a process of its own. */
final class Cli {
    private Cli() {}

    static List<String> command(String arguments) {
        return Child.javaCommand(Verbena.class, arguments.split(" ", -1));
    }

    static Child start(String arguments) {
        return Child.start(command(arguments));
    }

    static Child startWithTimeout(String connectTimeout, String arguments) {
        return Child.start(
                Child.under(List.of("env", "VERBENA_CONNECT_TIMEOUT=" + connectTimeout), command(arguments)));
    }

    static int portOf(Child listener) throws InterruptedException {
        String address = listener.awaitError("listening on ");
        return Integer.parseInt(address.substring(address.lastIndexOf(':') + 1));
    }

    /** A failure is its status and one or two lines. */
    static void assertFails(Child child, int status, String hint) throws InterruptedException {
        assertThat(child.awaitExit()).as("%s", child).isEqualTo(status);
        List<String> lines = child.errors().stream()
                .filter(line -> !line.matches("(path: |listening on ).*"))
                .toList();
        assertThat(lines).hasSizeBetween(1, 2);
        assertThat(String.join("\n", lines)).contains(hint).doesNotContain("Exception");
    }
}
