package io.verbena.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/**
 * A TCP port on loopback that neither accepts nor refuses a connection, like one behind a firewall. It needs no root,
 * because Linux drops the first packet of a connection while the listener's backlog is full.
 */
public final class SilentPort implements AutoCloseable {
    private static final int BACKLOG = 1;

    private final ServerSocket listener = new ServerSocket(0, BACKLOG, InetAddress.getLoopbackAddress());
    private final List<Socket> waiting = new ArrayList<>();

    public SilentPort() throws IOException {
        // Linux queues one connection more than the backlog.
        while (waiting.size() <= BACKLOG) waiting.add(new Socket(listener.getInetAddress(), listener.getLocalPort()));
    }

    public int number() {
        return listener.getLocalPort();
    }

    @Override
    public void close() throws IOException {
        for (Socket socket : waiting) socket.close();
        listener.close();
    }
}
