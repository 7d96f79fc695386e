package io.verbena.bench;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Uses {@link Socket} and its streams. */
final class BlockingSocketApi implements SocketApi {
    private final byte[] buffer = new byte[MAX_MESSAGE_BYTES];
    private final MemorySegment memory = MemorySegment.ofArray(buffer);
    private final ServerSocket listener;

    BlockingSocketApi() throws IOException {
        listener = new ServerSocket();
    }

    @Override
    public int listen(InetSocketAddress address) throws IOException {
        listener.bind(address);
        return listener.getLocalPort();
    }

    @Override
    public Connection accept() throws IOException {
        return new SocketConnection(listener.accept());
    }

    @Override
    public Connection connect(InetSocketAddress address) throws IOException {
        return new SocketConnection(new Socket(address.getAddress(), address.getPort()));
    }

    private final class SocketConnection implements Connection {
        private final Socket socket;
        private final InputStream input;
        private final OutputStream output;

        SocketConnection(Socket socket) throws IOException {
            this.socket = socket;
            socket.setTcpNoDelay(true);
            input = socket.getInputStream();
            output = socket.getOutputStream();
        }

        @Override
        public void send(int bytes, long sequence) throws IOException {
            Payload.write(memory, 0, bytes, sequence);
            output.write(buffer, 0, bytes);
        }

        @Override
        public void receive(int bytes, long sequence) throws IOException {
            if (input.readNBytes(buffer, 0, bytes) < bytes)
                throw new EOFException("The peer has closed the connection.");
            Payload.check(memory, 0, bytes, sequence);
        }

        @Override
        public void awaitEnd() throws IOException {
            if (input.read() >= 0) throw new IOException("The peer has sent more than was expected.");
        }

        @Override
        public void close() throws IOException {
            socket.close();
        }
    }
}
