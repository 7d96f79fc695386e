package io.verbena.bench;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;

/** One of the JDK's ways to use TCP. An instance belongs to one thread, which has one connection at a time. */
interface SocketApi {
    int MAX_MESSAGE_BYTES = 64 << 10;

    /** Each call writes or checks a {@link Payload}, and returns once all of it has been moved. */
    interface Connection extends Closeable {
        void send(int bytes, long sequence) throws IOException;

        /** Throws {@link java.io.EOFException} if the peer has closed the connection. */
        void receive(int bytes, long sequence) throws IOException;

        /** Waits for the peer to close the connection, and fails if a byte comes first. */
        void awaitEnd() throws IOException;
    }

    static SocketApi named(String name) throws IOException {
        return switch (name) {
            case "blocking" -> new BlockingSocketApi();
            case "selector" -> new SelectorSocketApi();
            default -> throw new IllegalArgumentException("Name 'blocking' or 'selector', not '" + name + "'.");
        };
    }

    /** Returns the port. */
    int listen(InetSocketAddress address) throws IOException;

    Connection accept() throws IOException;

    Connection connect(InetSocketAddress address) throws IOException;
}
