package io.verbena.cli.perf;

import io.verbena.cli.support.PathFlags;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;

/** A {@link PerfServer} on a free port and on a thread of its own, which serves {@link TransportChecks} of another host. */
public final class PerfServerThread implements AutoCloseable {
    private final ServerSocket listener;
    private final Duration timeout;
    private final Thread thread;

    public PerfServerThread(InetAddress local, ContextOptions options) throws IOException {
        listener = new ServerSocket(0, 0, local);
        timeout = options.connectTimeout();
        thread = Thread.ofPlatform().daemon().name("verbena-perf-server").start(() -> serve(options));
    }

    private void serve(ContextOptions options) {
        try {
            PerfServer.run(listener, new PerfSettings(options, new PathFlags()), new PrintWriter(Writer.nullWriter()));
        } catch (IOException | RuntimeException _) {
            // The server has told its client of the failure, and the client writes the result.
        }
    }

    public int port() {
        return listener.getLocalPort();
    }

    /** Waits for the server to end, because the next server may need its locked memory or its UDP port. */
    @Override
    public void close() throws IOException {
        listener.close();
        try {
            if (!thread.join(timeout)) thread.interrupt();
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}
