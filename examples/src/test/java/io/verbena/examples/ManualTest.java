package io.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Keeps the README and the docs true to the code. */
class ManualTest {
    private static final Path ROOT = Path.of(System.getProperty("verbena.root"));

    static Stream<Path> pages() throws IOException {
        try (Stream<Path> docs = Files.list(ROOT.resolve("docs"))) {
            return Stream.concat(
                    Stream.of(ROOT.resolve("README.md")),
                    docs.filter(file -> file.toString().endsWith(".md")))
                    .toList()
                    .stream();
        }
    }

    private static String read(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static String sourcesIn(String... folders) throws IOException {
        var all = new StringBuilder();
        for (String folder : folders) {
            try (Stream<Path> files = Files.walk(ROOT.resolve(folder))) {
                files.filter(file -> file.toString().endsWith(".java")).forEach(file -> all.append(read(file)));
            }
        }
        return all.toString();
    }

    private static List<String> find(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(result -> result.group(1))
                .toList();
    }

    private static String squeezed(String code) {
        return code.replaceAll("\\s", "");
    }

    @Test
    void everySampleIsPartOfAnExampleOrATestThatRuns() throws IOException {
        String code = squeezed(sourcesIn("examples/src/main/java", "etcd/src/test/java", "sockets/src/test/java"));

        assertThat(pages().flatMap(page -> find("(?s)```java\n(.*?)```", read(page)).stream()))
                .isNotEmpty()
                .allMatch(sample -> code.contains(squeezed(sample)));
    }

    @Test
    void everySnippetOfTheJavadocIsPartOfATest() throws IOException {
        String tests = squeezed(sourcesIn("core/src/test/java"));
        String javadoc = sourcesIn("core/src/main/java").replaceAll("(?m)^ *\\*", "");

        assertThat(find("(?s)\\{@snippet :(.*?)\n }", javadoc))
                .isNotEmpty()
                .allMatch(snippet -> tests.contains(squeezed(snippet)));
    }

    @Test
    void everyMessageThatIsExplainedExists() throws IOException {
        String code = sourcesIn("core/src/main/java", "spark/src/main/java");

        assertThat(find("(?m)^\\| (`.*?) \\|", read(ROOT.resolve("docs/troubleshooting.md"))))
                .flatMap(cell -> find("`(.*?)`", cell))
                .isNotEmpty()
                .allMatch(code::contains);
    }

    @ParameterizedTest
    @MethodSource("pages")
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
