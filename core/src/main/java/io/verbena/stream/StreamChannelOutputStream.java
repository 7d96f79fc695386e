package io.verbena.stream;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** A channel as an output stream. Unlike the JDK's adapter, it tells how much an interrupted write has taken. */
final class StreamChannelOutputStream extends OutputStream {
    private final StreamChannel channel;

    StreamChannelOutputStream(StreamChannel channel) {
        this.channel = channel;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] source, int offset, int length) throws IOException {
        channel.write(ByteBuffer.wrap(source, offset, length));
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }
}
