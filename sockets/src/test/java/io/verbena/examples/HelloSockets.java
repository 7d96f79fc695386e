package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Plain sockets, with nothing of Verbena's. The arguments are server or client, and a port. */
public final class HelloSockets {
    public static void main(String[] arguments) throws IOException {
        InetAddress host = InetAddress.getLoopbackAddress();
        int port = Integer.parseInt(arguments[1]);
        if (arguments[0].equals("server")) {
            try (var listener = new ServerSocket(port, 50, host)) {
                System.out.println("listening on port " + listener.getLocalPort());
                try (Socket socket = listener.accept()) {
                    socket.getInputStream().transferTo(socket.getOutputStream());
                }
            }
        } else {
            try (var socket = new Socket(host, port)) {
                socket.getOutputStream().write("Hello, RDMA".getBytes(UTF_8));
                System.out.println(new String(socket.getInputStream().readNBytes(11), UTF_8));
            }
        }
    }
}
