package io.verbena.cli.pipe;

import io.verbena.cli.support.CommandFailure;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** Writes the received bytes to standard output, and explains a failure to do so. */
final class PipeOutput {
    private final FileChannel channel;
    private final Path path;

    PipeOutput(StandardStreams streams) {
        this.channel = streams.output().getChannel();
        this.path = streams.outputPath();
    }

    void write(MemorySegment bytes) {
        try {
            for (ByteBuffer rest = bytes.asByteBuffer(); rest.hasRemaining(); ) {
                // Another process may have made the descriptor non-blocking.
                if (channel.write(rest) == 0) LockSupport.parkNanos(1_000_000);
            }
        } catch (IOException failure) {
            throw failed(failure);
        }
    }

    /** Syncs a regular file, because some file systems report a full disk only then. */
    void finish() {
        try {
            if (Files.isRegularFile(path)) channel.force(false);
        } catch (IOException failure) {
            throw failed(failure);
        }
    }

    private static CommandFailure failed(IOException failure) {
        return new CommandFailure(
                "Cannot write the output (%s), so it is incomplete. Check where it goes, and send again."
                        .formatted(failure.getMessage()),
                failure);
    }
}
