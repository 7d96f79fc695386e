package io.verbena.testing;

import static io.verbena.testing.SourceTree.ROOT;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads the README, the docs and the sources of the checkout, for the tests that keep them in step. */
public final class ManualPages {

    private ManualPages() {}

    /** Returns the README and every page of the docs. */
    public static List<Path> pages() {
        return Stream.concat(Stream.of(ROOT.resolve("README.md")), filesIn("docs", ".md").stream())
                .toList();
    }

    /** Returns the text of a page, such as {@code guide/streams}. */
    public static String page(String name) {
        return read(ROOT.resolve("docs/" + name + ".md"));
    }

    /** Returns the part of a page that lies under a heading of the second level. */
    public static String section(String page, String heading) {
        return find("(?ms)^## " + Pattern.quote(heading) + "$(.*?)(?=^## |\\z)", page).stream()
                .findFirst()
                .orElseThrow(() -> new AssertionError("The page has no section '" + heading + "'."));
    }

    /** Returns the contents of the fenced blocks in a language, such as {@code java} or {@code sh}. */
    public static List<String> samples(String language, String page) {
        return find("(?s)```" + language + "\n(.*?)```", page);
    }

    /** Returns the first group of each match. */
    public static List<String> find(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(result -> result.group(1))
                .toList();
    }

    public static List<Path> filesIn(String folder, String suffix) {
        try (Stream<Path> files = Files.walk(ROOT.resolve(folder))) {
            return files.filter(file -> file.toString().endsWith(suffix))
                    .sorted()
                    .toList();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Returns the text of each Java file in these folders. */
    public static List<String> sourcesIn(String... folders) {
        return Stream.of(folders)
                .flatMap(folder -> filesIn(folder, ".java").stream())
                .map(ManualPages::read)
                .toList();
    }

    public static String read(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
