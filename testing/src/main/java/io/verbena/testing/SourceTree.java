package io.verbena.testing;

import java.nio.file.Path;

/** Locates the checkout, for tests that use its scripts, docs or built jars. */
public final class SourceTree {
    public static final Path ROOT = Path.of(System.getProperty("verbena.root"));

    private SourceTree() {}
}
