package io.verbena.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;

/**
 * A TCP port on loopback that the system gives to no other socket until this object is closed. A test's server may
 * listen on the port, stop and listen again. While no server listens, connections are refused.
 *
 * <p>The port is held by a socket that is bound but not listening. Linux lets a listener share the port with such a
 * socket if both set {@code SO_REUSEADDR}, as Java's and Go's listeners do.
 */
public final class ReservedPort implements AutoCloseable {
    private final Socket holder = new Socket();

    public ReservedPort() {
        try {
            holder.setReuseAddress(true);
            holder.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public int number() {
        return holder.getLocalPort();
    }

    public InetSocketAddress address() {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), number());
    }

    @Override
    public void close() {
        try {
            holder.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
