package io.verbena.cli;

import static io.verbena.testing.ManualPages.find;
import static io.verbena.testing.ManualPages.samples;
import static io.verbena.testing.ManualPages.section;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import io.verbena.cli.pipe.StandardStreams;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.ManualPages;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;

/** Keeps the manual true to the commands. */
class CommandReferenceTest {
    private static final String COMMANDS = ManualPages.page("reference/commands");

    private static CommandLine verbena() {
        return Verbena.commandLine(StandardStreams.ofThisProcess());
    }

    @Test
    void everyCommandHasASectionWithAllOfItsFlags() {
        String shared = section(COMMANDS, "What all commands share");

        assertThat(verbena().getSubcommands()).isNotEmpty().allSatisfy((name, command) -> {
            List<String> flags = command.getCommandSpec().options().stream()
                    .filter(option -> !option.hidden())
                    .flatMap(option -> List.of(option.names()).stream())
                    .toList();
            assertThat(find("`(-[\\w-]+)[ `]", shared + section(COMMANDS, name)))
                    .containsAll(flags);
        });
    }

    @Test
    void everyCommandLineOfASampleIsAccepted() {
        assertThat(ManualPages.pages().stream()
                        .flatMap(page -> samples("sh", ManualPages.read(page)).stream())
                        .flatMap(sample -> find("\\./verbena ([^#>\n]+)", sample).stream()))
                .isNotEmpty()
                .allSatisfy(line -> assertThatNoException()
                        .isThrownBy(() -> verbena().parseArgs(line.strip().split(" +", -1))));
    }

    /** The folder has no {@code data}, so {@code tar} fails, and still writes an empty archive. */
    @Test
    void thePipeSampleFailsWhenTarDoes(@TempDir Path folder) throws Exception {
        try (ChildProcess listener = new CommandThread(
                        "pipe --listen 127.0.0.1:0", Path.of("/dev/null"), folder.resolve("copy.tar"))
                .child()) {
            String sender = ChildProcess.quote(Cli.command("pipe " + listener.awaitError("listening on ")));
            String script =
                    samples("sh", section(COMMANDS, "pipe")).getLast().replace("./verbena pipe 10.0.0.5:7000", sender);
            try (ChildProcess shell =
                    ChildProcess.start(new ProcessBuilder("bash", "-c", script).directory(folder.toFile()))) {
                assertThat(shell.awaitExit()).isNotZero();
                assertThat(shell.errors()).anyMatch(line -> line.startsWith("tar: data"));
                assertThat(listener.awaitExit()).isZero();
            }
        }
    }
}
