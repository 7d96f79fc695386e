package io.verbena.stream;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;

/** A channel as an input stream. Unlike the JDK's adapter, it knows what is available. */
final class StreamChannelInputStream extends InputStream {
    private final StreamChannel channel;

    StreamChannelInputStream(StreamChannel channel) {
        this.channel = channel;
    }

    @Override
    public int read() throws IOException {
        ByteBuffer one = ByteBuffer.allocate(1);
        return channel.read(one) < 0 ? -1 : Byte.toUnsignedInt(one.get(0));
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
        return channel.read(ByteBuffer.wrap(target, offset, length));
    }

    @Override
    public int available() {
        return (int) Math.min(channel.available(), Integer.MAX_VALUE);
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }
}
