package io.verbena.site;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * TCP that never blocks. When a call could not finish, the socket's {@code onReady} runs once it may be worth trying
 * again: on any thread, so it should only wake the socket's owner.
 */
public interface Sockets extends AutoCloseable {
    /** A socket that takes connections. */
    interface Listener extends AutoCloseable {
        InetSocketAddress address();

        /** Null if nobody is waiting. */
        @Nullable
        Channel accept() throws IOException;

        @Override
        void close();
    }

    /** One end of a connection. */
    interface Channel extends AutoCloseable {
        /** Set this before any other call, and again when the channel changes hands. */
        void onReady(Runnable action);

        boolean finishConnecting() throws IOException;

        /** Returns the bytes that were read, or -1 at the end. */
        int read(ByteBuffer target) throws IOException;

        /** Returns whether everything was taken. */
        boolean write(ByteBuffer source) throws IOException;

        InetAddress localAddress();

        InetAddress remoteAddress();

        @Override
        void close();
    }

    Listener listen(InetSocketAddress address, Runnable onReady) throws IOException;

    Channel connect(InetSocketAddress address) throws IOException;

    /** May block, while a name is looked up. */
    List<InetAddress> resolve(String host) throws UnknownHostException;

    /** The address by which this host would reach {@code peer}. Nothing is sent. */
    InetAddress localAddressFor(InetAddress peer) throws IOException;

    @Override
    void close();
}
