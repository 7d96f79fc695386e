package io.verbena.examples;

import static io.verbena.testing.ManualPages.samples;
import static io.verbena.testing.ManualPages.section;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ManualPages;
import io.verbena.testing.SourceTree;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The guide's server and client in two network namespaces. */
@Tag("system")
class TwoHostsTest {
    private static final String PAGE = ManualPages.page("guide/two-hosts");

    @Test
    void theClientPrintsWhatTheGuideShowsAndNeedsTheSecret(@TempDir Path folder) throws InterruptedException {
        String server = ChildProcess.quote(ChildProcess.javaCommand(GreetingServer.class, "7000"));
        String client = ChildProcess.quote(ChildProcess.javaCommand(GreetingClient.class, "10.9.0.2", "7000", "Ada"));
        String script = samples("sh", section(PAGE, "Keeping strangers out")).getFirst()
                + ChildProcess.quote(List.of(
                        SourceTree.ROOT.resolve("bench/two-hosts").toString(),
                        "--server",
                        server,
                        "7000",
                        "bash",
                        "-c",
                        "%s && ! env -u VERBENA_SECRET_FILE %s".formatted(client, client)));

        try (ChildProcess hosts =
                ChildProcess.start(new ProcessBuilder("bash", "-c", script).directory(folder.toFile()))) {
            assertThat(hosts.awaitSuccess().output())
                    .isEqualTo(samples("text", PAGE).getFirst().lines().toList());
            assertThat(hosts.errors()).anyMatch(line -> line.contains("it needs a secret"));
        }
    }
}
