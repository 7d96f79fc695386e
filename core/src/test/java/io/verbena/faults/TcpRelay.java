package io.verbena.faults;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A loopback TCP proxy that forwards one byte at a time, records the bytes, and can stop after a given number. */
final class TcpRelay implements AutoCloseable {
    static final int ALL = Integer.MAX_VALUE;

    final ByteArrayOutputStream toServer = new ByteArrayOutputStream();
    final ByteArrayOutputStream toClient = new ByteArrayOutputStream();

    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    /**
     * @param closes whether the relay closes the sockets at a limit, instead of going silent
     */
    TcpRelay(int serverPort, int maxToServer, int maxToClient, boolean closes) throws IOException {
        EchoLoad.inBackground(() -> {
            while (true) {
                Socket client = listener.accept();
                var server = new Socket(listener.getInetAddress(), serverPort);
                sockets.addAll(List.of(client, server));
                EchoLoad.inBackground(() -> forward(client, server, toServer, maxToServer, closes));
                EchoLoad.inBackground(() -> forward(server, client, toClient, maxToClient, closes));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    private static void forward(Socket from, Socket to, OutputStream copy, int maxBytes, boolean closes)
            throws IOException {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            for (int passed = 0; passed < maxBytes; passed++) {
                int next = from.getInputStream().read();
                if (next < 0) return;
                copy.write(next);
                to.getOutputStream().write(next);
            }
            if (!closes) from.getInputStream().readAllBytes();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        for (Socket socket : sockets) socket.close();
    }
}
