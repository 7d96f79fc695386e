package io.verbena.sockets.programs;

import static java.nio.channels.SelectionKey.OP_ACCEPT;
import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Small programs that know nothing of Verbena. The first argument names the program. */
final class SocketPrograms {
    static final int LAST_BYTES = 1_500_000;

    /** After this many bytes and a few exchanges, a connection counts as busy on every path. */
    private static final int PIECE_BYTES = 64 << 10;

    private static final BufferedReader COMMANDS = new BufferedReader(new InputStreamReader(System.in, UTF_8));

    private SocketPrograms() {}

    static void main(String[] arguments) throws Exception {
        int port = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 0;
        String host = arguments.length > 2 ? arguments[2] : "127.0.0.1";
        switch (arguments[0]) {
            case "server" -> serve(new ServerSocket(port));
            case "client" -> obey(new Socket(host, port));
            case "client-without-proxy" -> obey(connect(new Socket(Proxy.NO_PROXY), host, port));
            case "idle-server" -> holdAccepted();
            case "idle-client" -> holdConnected(port, Integer.parseInt(COMMANDS.readLine()));
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    private static Socket connect(Socket socket, String host, int port) throws IOException {
        socket.connect(new InetSocketAddress(host, port));
        return socket;
    }

    private static void serve(ServerSocket listener) throws IOException {
        System.out.println("listening on " + listener.getLocalPort());
        obey(listener.accept());
    }

    /** Does what each line of the input says, and prints the outcome after the line's first word. */
    private static void obey(Socket socket) throws IOException {
        System.out.println("connected");
        for (String command; (command = COMMANDS.readLine()) != null; ) {
            try {
                System.out.println(command + " " + run(command, socket));
            } catch (IOException failure) {
                System.out.println(command + " failed: " + failure.getMessage());
            }
        }
    }

    private static Object run(String command, Socket socket) throws IOException {
        InputStream input = socket.getInputStream();
        OutputStream output = socket.getOutputStream();
        switch (command) {
            case "exchange" -> {
                output.write(pattern(PIECE_BYTES));
                return Arrays.equals(input.readNBytes(PIECE_BYTES), pattern(PIECE_BYTES));
            }
            case "read" -> {
                System.out.println("reading");
                byte[] bytes = input.readAllBytes();
                return Arrays.equals(bytes, pattern(bytes.length)) ? bytes.length : "wrong bytes";
            }
            case "flood" -> {
                System.out.println("flooding");
                for (int i = 0; i < 1_000; i++) output.write(pattern(PIECE_BYTES));
            }
            case "write", "write-and-exit", "write-and-halt" -> output.write(pattern(LAST_BYTES));
            case "write-in-hook-and-exit" -> Runtime.getRuntime().addShutdownHook(new Thread(() -> writeLast(output)));
            case "close" -> socket.close();
            default -> throw new IllegalArgumentException(command);
        }
        if (command.endsWith("exit")) System.exit(0);
        if (command.endsWith("halt")) Runtime.getRuntime().halt(0);
        return "done";
    }

    private static void writeLast(OutputStream output) {
        try {
            output.write(pattern(LAST_BYTES));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static byte[] pattern(int length) {
        var bytes = new byte[length];
        for (int i = 0; i < length; i++) bytes[i] = (byte) (i % 251);
        return bytes;
    }

    /** Echoes on one selector. */
    private static void holdAccepted() throws IOException {
        Selector selector = Selector.open();
        ServerSocketChannel listener =
                ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 4096);
        listener.configureBlocking(false).register(selector, OP_ACCEPT);
        System.out.println("listening on " + listener.socket().getLocalPort());
        ByteBuffer buffer = ByteBuffer.allocate(PIECE_BYTES);
        while (selector.select() >= 0) {
            for (SelectionKey key : selector.selectedKeys()) {
                if (!(key.channel() instanceof SocketChannel channel))
                    listener.accept().configureBlocking(false).register(selector, OP_READ);
                else if (channel.read(buffer.clear()) < 0) channel.close();
                else channel.write(buffer.flip());
            }
            selector.selectedKeys().clear();
        }
    }

    /** Connects, and for each further line of the input has that many bytes echoed on every connection. */
    private static void holdConnected(int port, int count) throws IOException {
        List<Socket> sockets = new ArrayList<>();
        for (int i = 0; i < count; i++) sockets.add(new Socket(InetAddress.getLoopbackAddress(), port));
        for (String line; (line = COMMANDS.readLine()) != null; ) {
            byte[] bytes = pattern(Integer.parseInt(line));
            boolean isEchoed = true;
            for (Socket socket : sockets) {
                socket.getOutputStream().write(bytes);
                isEchoed &= Arrays.equals(socket.getInputStream().readNBytes(bytes.length), bytes);
            }
            System.out.println("echoed " + isEchoed);
        }
    }
}
