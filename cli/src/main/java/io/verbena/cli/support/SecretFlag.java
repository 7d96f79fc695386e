package io.verbena.cli.support;

import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag that gives the shared secret. */
public final class SecretFlag {
    @Option(
            names = "--secret-file",
            paramLabel = "FILE",
            description = "Only a peer with the same secret may connect. Default: VERBENA_SECRET_FILE.")
    @Nullable
    Path file;

    /** Returns the options from the environment, with this flag's secret if the flag was given. */
    public ContextOptions.Builder options() {
        ContextOptions.Builder options = ContextOptions.builder();
        return file == null ? options : options.secret(Secret.read(file));
    }
}
