package io.verbena.sockets;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.nio.ByteBuffer;

/** The streams of a {@link Socket}, over calls that take buffers. */
final class SocketStreams {
    /** What the streams need of their socket. */
    interface Source extends Closeable {
        int read(ByteBuffer target) throws IOException;

        int available() throws IOException;

        /** Writes all of the bytes. */
        void write(ByteBuffer source) throws IOException;
    }

    private SocketStreams() {}

    static InputStream input(Source socket) {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                var one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] target, int offset, int length) throws IOException {
                ByteBuffer buffer = ByteBuffer.wrap(target, offset, length);
                return length == 0 ? 0 : socket.read(buffer);
            }

            @Override
            public int available() throws IOException {
                return socket.available();
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }

    static OutputStream output(Source socket) {
        return new OutputStream() {
            @Override
            public void write(int value) throws IOException {
                write(new byte[] {(byte) value}, 0, 1);
            }

            @Override
            public void write(byte[] source, int offset, int length) throws IOException {
                ByteBuffer buffer = ByteBuffer.wrap(source, offset, length);
                if (length > 0) socket.write(buffer);
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }
}
