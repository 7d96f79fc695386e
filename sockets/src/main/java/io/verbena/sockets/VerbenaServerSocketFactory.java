package io.verbena.sockets;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import javax.net.ServerSocketFactory;
import org.jspecify.annotations.Nullable;

/** Makes server sockets whose connections can leave TCP, for a program without the agent. */
final class VerbenaServerSocketFactory extends ServerSocketFactory {
    /** A server socket takes its own default for this backlog. */
    private static final int DEFAULT_BACKLOG = 0;

    private final SocketUpgrader upgrader;

    VerbenaServerSocketFactory(SocketUpgrader upgrader) {
        this.upgrader = upgrader;
    }

    @Override
    public ServerSocket createServerSocket() {
        var clients = new VerbenaSocketFactory(upgrader);
        return new ServerSocket(new VerbenaServerSocketImpl(upgrader)) {
            @Override
            public Socket accept() throws IOException {
                if (isClosed()) throw new SocketException("Socket is closed");
                if (!isBound()) throw new SocketException("Socket is not bound yet");
                Socket client = clients.createSocket();
                implAccept(client);
                return client;
            }
        };
    }

    @Override
    public ServerSocket createServerSocket(int port) throws IOException {
        return createServerSocket(port, DEFAULT_BACKLOG);
    }

    @Override
    public ServerSocket createServerSocket(int port, int backlog) throws IOException {
        return createServerSocket(port, backlog, null);
    }

    @Override
    public ServerSocket createServerSocket(int port, int backlog, @Nullable InetAddress address) throws IOException {
        var local = new InetSocketAddress(address, port);
        ServerSocket listener = createServerSocket();
        try {
            listener.bind(local, backlog);
            return listener;
        } catch (IOException failure) {
            listener.close();
            throw failure;
        }
    }
}
