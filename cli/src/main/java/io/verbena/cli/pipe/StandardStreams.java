package io.verbena.cli.pipe;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.nio.file.Path;

/**
 * Standard input and output as file streams, because {@code System.out} hides write failures.
 *
 * @param outputPath names the output, so that {@code pipe} can tell whether it is a file that has to be synced
 */
public record StandardStreams(FileInputStream input, FileOutputStream output, Path outputPath) {
    public static StandardStreams ofThisProcess() {
        return new StandardStreams(
                new FileInputStream(FileDescriptor.in),
                new FileOutputStream(FileDescriptor.out),
                Path.of("/dev/stdout"));
    }
}
