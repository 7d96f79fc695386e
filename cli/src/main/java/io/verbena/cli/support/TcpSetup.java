package io.verbena.cli.support;

import io.verbena.internal.connection.ConnectFailures;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;

/** Listens for, accepts and makes the plain TCP connection between two commands. */
public final class TcpSetup {
    private TcpSetup() {}

    public static InetSocketAddress toListenOn(HostPort address) {
        return new InetSocketAddress(address.host().isEmpty() ? null : resolve(address.host())[0], address.port());
    }

    /** Binds a listening socket, and prints its address. */
    public static ServerSocket listen(HostPort address, PrintWriter messages) {
        InetAddress host = toListenOn(address).getAddress();
        try {
            var listener = new ServerSocket(address.port(), 0, host);
            messages.println("listening on " + HostPort.of((InetSocketAddress) listener.getLocalSocketAddress()));
            messages.flush();
            return listener;
        } catch (IOException failure) {
            throw new CommandFailure(
                    "Cannot listen on %s (%s). Use a free port on one of this host's addresses."
                            .formatted(address, failure.getMessage()),
                    failure);
        }
    }

    public static Socket accept(ServerSocket listener, PeerTimeout timeout) throws IOException {
        return prepare(listener.accept(), timeout);
    }

    /** Tries each of the host's addresses, and divides the timeout between them. */
    public static Socket connect(HostPort address, PeerTimeout timeout) {
        InetAddress[] hosts = resolve(address.host());
        IOException last = null;
        for (InetAddress host : hosts) {
            var socket = new Socket();
            try {
                socket.connect(
                        new InetSocketAddress(host, address.port()), Math.ceilDiv(timeout.millis(), hosts.length));
                return prepare(socket, timeout);
            } catch (IOException failure) {
                last = failure; // A failed connect has closed the socket.
            }
        }
        String remedy = last instanceof SocketTimeoutException
                ? ConnectFailures.SILENT_PORT_REMEDY
                : "Start the listener first, and check the address.";
        throw new CommandFailure(
                "Cannot connect to %s (%s). %s"
                        .formatted(address, last == null ? "no address" : last.getMessage(), remedy),
                last);
    }

    public static boolean isToThisHost(Socket socket) throws SocketException {
        InetAddress peer = socket.getInetAddress();
        return peer.isLoopbackAddress() || NetworkInterface.getByInetAddress(peer) != null;
    }

    private static Socket prepare(Socket socket, PeerTimeout timeout) throws SocketException {
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(timeout.millis());
        return socket;
    }

    private static InetAddress[] resolve(String host) {
        try {
            return InetAddress.getAllByName(host);
        } catch (UnknownHostException failure) {
            throw new CommandFailure(
                    "The host '" + host + "' is unknown. Check its name, or give its address.", failure);
        }
    }
}
