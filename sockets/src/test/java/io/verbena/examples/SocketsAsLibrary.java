package io.verbena.examples;

import io.verbena.sockets.VerbenaSockets;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;

/** Takes Verbena's sockets from the library, in a JVM that has no agent. */
public final class SocketsAsLibrary {
    public static void main(String[] arguments) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        ServerSocketChannel listener = VerbenaSockets.selectorProvider().openServerSocketChannel();
        listener.bind(new InetSocketAddress(loopback, 0));
        Socket client = VerbenaSockets.socketFactory()
                .createSocket(loopback, listener.socket().getLocalPort());
        InputStream accepted = listener.accept().socket().getInputStream();
        while (VerbenaSockets.counters().get("connections.upgraded") < 2) Thread.sleep(1);
        client.getOutputStream().write(7);
        System.out.println("read " + accepted.read());
    }
}
