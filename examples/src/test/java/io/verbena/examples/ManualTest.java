package io.verbena.examples;

import static io.verbena.testing.ManualPages.filesIn;
import static io.verbena.testing.ManualPages.find;
import static io.verbena.testing.ManualPages.page;
import static io.verbena.testing.ManualPages.read;
import static io.verbena.testing.ManualPages.samples;
import static io.verbena.testing.ManualPages.sourcesIn;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.testing.ManualPages;
import io.verbena.testing.SourceTree;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Keeps the README and the docs true to the code. */
class ManualTest {
    /** A sample that needs an integration's libraries lies among that module's tests. */
    private static final List<String> PROGRAMS = sourcesIn(
            "examples/src/main/java",
            "etcd/src/test/java/io/verbena/examples",
            "micrometer/src/test/java/io/verbena/examples",
            "sockets/src/test/java/io/verbena/examples");

    static Stream<Path> linkingPages() {
        return Stream.concat(ManualPages.pages().stream(), Stream.of(SourceTree.ROOT.resolve("CHANGELOG.md")));
    }

    private static String squeezed(String code) {
        return code.replaceAll("\\s", "");
    }

    @Test
    void everySampleIsPartOfAProgram() {
        String code = squeezed(String.join("", PROGRAMS));

        assertThat(ManualPages.pages().stream().flatMap(page -> samples("java", read(page)).stream()))
                .isNotEmpty()
                .allMatch(sample -> code.contains(squeezed(sample)));
    }

    @Test
    void everyProgramIsStartedByATestOrByAnotherProgram() {
        List<String> tests = sourcesIn(
                "examples/src/test/java", "etcd/src/test/java", "micrometer/src/test/java", "sockets/src/test/java");
        String starters = String.join("", tests) + String.join("", PROGRAMS);

        assertThat(PROGRAMS.stream()
                        .filter(program -> program.contains("static void main("))
                        .map(program ->
                                find("(?m)^[a-z ]*class (\\w+)", program).getFirst()))
                .isNotEmpty()
                .allMatch(name -> starters.contains(name + ".class") || starters.contains(name + ".main("));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "first-program",
                "requests",
                "messaging",
                "remote-memory",
                "control-plane",
                "multirail",
                "streams",
                "netty",
                "sockets-agent",
                "verbs",
                "connection-manager",
                "simulator",
                "monitoring"
            })
    void aPageOfTheGuideBeginsWithAWholeProgram(String name) {
        String sample = squeezed(samples("java", page("guide/" + name)).getFirst());

        assertThat(PROGRAMS.stream()
                        .anyMatch(program -> squeezed(program).equals("packageio.verbena.examples;" + sample)))
                .as("The sample is a whole file, less its package")
                .isTrue();
    }

    @Test
    void everySnippetOfTheJavadocIsPartOfATest() {
        String tests = squeezed(String.join("", sourcesIn("core/src/test/java")));
        String javadoc = String.join("", sourcesIn("core/src/main/java")).replaceAll("(?m)^ *\\*", "");

        assertThat(find("(?s)\\{@snippet :(.*?)\n }", javadoc))
                .isNotEmpty()
                .allMatch(snippet -> tests.contains(squeezed(snippet)));
    }

    @Test
    void everyMessageThatIsExplainedExists() {
        String code = String.join("", sourcesIn("core/src/main/java", "spark/src/main/java"));

        assertThat(find("(?m)^\\| (`.*?) \\|", page("guide/troubleshooting")))
                .flatMap(cell -> find("`(.*?)`", cell))
                .isNotEmpty()
                .allMatch(code::contains);
    }

    @Test
    void everyKindOfFailureIsExplained() {
        assertThat(find("(?m)^\\| `(\\w+)`", ManualPages.section(page("guide/troubleshooting"), "Kinds of failure")))
                .map(RdmaException.Kind::valueOf)
                .containsExactlyInAnyOrder(RdmaException.Kind.values());
    }

    @Test
    void theReadmeLinksToEveryPage() {
        String readme = read(SourceTree.ROOT.resolve("README.md"));

        assertThat(filesIn("docs", ".md")).allMatch(page -> readme.contains("](" + SourceTree.ROOT.relativize(page)));
    }

    @ParameterizedTest
    @MethodSource("linkingPages")
    void everyLinkLeadsSomewhere(Path page) {
        for (String link : find("]\\((?!https?:)(.*?)\\)", read(page))) {
            String[] parts = link.split("#", 2);
            Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
            assertThat(target).exists();
            if (parts.length == 2)
                assertThat(find("(?m)^#+ (.*)", read(target)))
                        .as(link)
                        .map(heading -> heading.toLowerCase(Locale.ROOT)
                                .replaceAll("[^\\w -]", "")
                                .replace(' ', '-'))
                        .contains(parts[1]);
        }
    }
}
