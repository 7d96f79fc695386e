package io.verbena.internal.runtime;

import io.verbena.provider.spi.ByteStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * TCP that never blocks. When a call could not finish, the socket's {@code onReady} runs once it may be worth trying
 * again. That action may run on any thread, so it should only wake the socket's owner.
 */
public interface Sockets extends AutoCloseable {
    /** A socket that takes connections. */
    interface Listener extends AutoCloseable {
        InetSocketAddress address();

        /** Returns null if no client is waiting, and then has {@code onReady} run when one comes. */
        @Nullable
        Channel accept() throws IOException;

        /** Has {@code onReady} run when a client comes, for an owner that accepts on the underlying socket. */
        void awaitAcceptable();

        @Override
        void close();
    }

    /** One end of a connection. */
    interface Channel extends ByteStream {
        boolean finishConnecting() throws IOException;

        /** Like {@link #tryRead}, but has {@code onReady} run when the rest of the target can be filled. */
        default int read(ByteBuffer target) throws IOException {
            int read = (int) tryRead(target);
            if (read >= 0 && target.hasRemaining()) awaitReadable();
            return read;
        }

        /** Like {@link #tryWrite}, but has {@code onReady} run when there is room for the rest. */
        default boolean write(ByteBuffer source) throws IOException {
            if (tryWrite(source)) return true;
            awaitWritable();
            return false;
        }

        /** Never throws: a failure shows in the next read. */
        void shutdownOutput();

        /** Has the system find a dead peer within about twice {@code silence}, while nothing is sent. */
        void keepAlive(Duration silence);

        InetSocketAddress localSocketAddress();

        InetSocketAddress remoteSocketAddress();

        default InetAddress localAddress() {
            return localSocketAddress().getAddress();
        }

        default InetAddress remoteAddress() {
            return remoteSocketAddress().getAddress();
        }

        /** Closes so that the peer gets an error. */
        void reset();
    }

    Listener listen(InetSocketAddress address, Runnable onReady) throws IOException;

    Channel connect(InetSocketAddress address) throws IOException;

    /** Takes over a socket of the user's, and connects it if there is a target. A failure closes the socket. */
    default Channel adopt(SocketChannel socket, @Nullable InetSocketAddress target) throws IOException {
        throw noRealSockets();
    }

    default Listener adopt(ServerSocketChannel socket, Runnable onReady) throws IOException {
        throw noRealSockets();
    }

    private static IllegalArgumentException noRealSockets() {
        return new IllegalArgumentException("A simulation cannot take real sockets. Use a host and a port.");
    }

    /** May block while a name is looked up. */
    List<InetAddress> resolve(String host) throws UnknownHostException;

    /** Returns the address by which this host would reach {@code peer}. Nothing is sent. */
    InetAddress localAddressFor(InetAddress peer) throws IOException;

    @Override
    void close();
}
