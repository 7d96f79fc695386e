package io.verbena.cli.pipe;

import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.StatusLine;
import io.verbena.transport.ChosenPath;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.util.Locale;

/** Prints a pipe's address and path on standard error and, on a terminal, its byte count and rate. */
final class PipeProgress implements AutoCloseable {
    private static final double MIB = 1 << 20;

    private final PrintWriter messages;
    private final StatusLine status;
    private long startedAt;
    private long bytes;

    PipeProgress(PrintWriter messages) {
        this.messages = messages;
        this.status = new StatusLine(messages);
    }

    void onListening(InetSocketAddress address) {
        println("listening on " + HostPort.of(address));
    }

    synchronized void onConnected(ChosenPath path) {
        println("path: " + path);
        startedAt = System.nanoTime();
    }

    private void println(String line) {
        messages.println(line);
        messages.flush();
    }

    synchronized void add(long more) {
        bytes += more;
        double seconds = (System.nanoTime() - startedAt) / 1e9;
        status.show(String.format(Locale.ROOT, "%,.1f MiB, %,.1f MiB/s", bytes / MIB, bytes / MIB / seconds));
    }

    synchronized long bytes() {
        return bytes;
    }

    @Override
    public synchronized void close() {
        status.close();
    }
}
