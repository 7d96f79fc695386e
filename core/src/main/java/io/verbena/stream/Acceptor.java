package io.verbena.stream;

import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * Watches a server socket that the caller has opened, for a server that spreads its connections over several endpoints.
 * The server passes each connection to {@link StreamEndpoint#accept} on the thread of its choice.
 */
public final class Acceptor implements AutoCloseable {
    private final ServerSocketChannel server;
    private final Sockets.Listener listener;
    private final Runnable withdraw;

    Acceptor(ServerSocketChannel server, Sockets.Listener listener, ListenerAdvertiser advertiser) {
        this.withdraw = advertiser.advertise(listener.address());
        this.server = server;
        this.listener = listener;
    }

    /**
     * Returns the next connection, or null if no client is waiting. The action that was given to
     * {@link StreamEndpoint#watch} runs only after this method has returned null.
     */
    public @Nullable SocketChannel accept() throws IOException {
        SocketChannel accepted = server.accept();
        if (accepted == null) listener.awaitAcceptable();
        return accepted;
    }

    /** Closes the server socket, and frees its port at once. */
    @Override
    public void close() {
        withdraw.run();
        listener.close();
    }
}
