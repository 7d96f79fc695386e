package io.verbena.stream;

import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.pool.Block;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Passes a socket's writes to its carrier, counts and traces them, and breaks the stream if one fails half-way. */
final class SocketWriter {
    boolean isCorked;
    private final StreamSocket owner;
    private final StreamCounters counters;
    private final @Nullable WireTrace trace;

    SocketWriter(StreamSocket owner, @Nullable WireTrace trace) {
        this.owner = owner;
        this.counters = owner.counters;
        this.trace = trace;
    }

    int write(StreamDataPath dataPath, ByteBuffer source) throws IOException {
        int written = append(dataPath, source);
        flush(dataPath);
        return written;
    }

    long write(StreamDataPath dataPath, ByteBuffer[] sources, int offset, int length) throws IOException {
        long total = 0;
        for (int i = offset; i < offset + length; i++) {
            total += append(dataPath, sources[i]);
            if (sources[i].hasRemaining()) break;
        }
        flush(dataPath);
        return total;
    }

    long write(StreamDataPath dataPath, Block block, long offset, long length) throws IOException {
        long written;
        try {
            written = onWritten(dataPath.append(block, offset, length));
        } catch (IOException | RuntimeException | Error thrown) {
            throw onFailed(thrown);
        }
        flush(dataPath);
        return written;
    }

    private int append(StreamDataPath dataPath, ByteBuffer source) throws IOException {
        Objects.requireNonNull(source);
        try {
            return (int) onWritten(dataPath.append(source));
        } catch (IOException | RuntimeException | Error thrown) {
            throw onFailed(thrown);
        }
    }

    /** Does nothing while the socket is corked. */
    void flush(StreamDataPath dataPath) throws IOException {
        try {
            if (!isCorked) dataPath.flush();
        } catch (IOException | RuntimeException | Error thrown) {
            throw onFailed(thrown);
        }
    }

    /** Unless the peer was the cause, part of the write or of a frame may have been taken, so the stream cannot go on. */
    private IOException onFailed(Throwable thrown) {
        if (thrown instanceof IOException broken) return owner.reported(broken);
        var broken = new IOException("Cannot write to the stream. " + thrown.getMessage(), thrown);
        owner.end(owner.reported(broken));
        if (thrown instanceof Error error) throw error;
        return broken;
    }

    private long onWritten(long bytes) {
        counters.bytesWritten += bytes;
        if (trace != null && bytes > 0)
            trace.record(
                    "stream",
                    WireTrace.quoted(StreamErrors.nameOf(owner.localAddress().orElseThrow())),
                    WireTrace.quoted(StreamErrors.nameOf(owner.remoteAddress().orElseThrow())),
                    bytes);
        return bytes;
    }
}
