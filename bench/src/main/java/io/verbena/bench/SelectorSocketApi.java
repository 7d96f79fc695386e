package io.verbena.bench;

import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/**
 * Uses non-blocking channels and a direct buffer as an event loop does: it selects before it reads a message, and
 * selects for writing only when a write has found no room.
 */
final class SelectorSocketApi implements SocketApi {
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(MAX_MESSAGE_BYTES);
    private final MemorySegment memory = MemorySegment.ofBuffer(buffer);
    private final Selector selector;
    private final ServerSocketChannel listener;

    SelectorSocketApi() throws IOException {
        selector = Selector.open();
        listener = ServerSocketChannel.open();
    }

    @Override
    public int listen(InetSocketAddress address) throws IOException {
        listener.bind(address).configureBlocking(false);
        return listener.socket().getLocalPort();
    }

    @Override
    public Connection accept() throws IOException {
        SelectionKey key = listener.register(selector, SelectionKey.OP_ACCEPT);
        SocketChannel channel;
        do {
            await(key, SelectionKey.OP_ACCEPT);
            channel = listener.accept();
        } while (channel == null);
        key.interestOps(0);
        return new ChannelConnection(channel);
    }

    @Override
    public Connection connect(InetSocketAddress address) throws IOException {
        var connection = new ChannelConnection(SocketChannel.open());
        connection.channel.connect(address);
        while (!connection.channel.finishConnect()) await(connection.key, SelectionKey.OP_CONNECT);
        return connection;
    }

    private void await(SelectionKey key, int operation) throws IOException {
        if (key.interestOps() != operation) key.interestOps(operation);
        selector.select();
        selector.selectedKeys().clear();
    }

    private final class ChannelConnection implements Connection {
        private final SocketChannel channel;
        private final SelectionKey key;

        ChannelConnection(SocketChannel channel) throws IOException {
            this.channel = channel;
            channel.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
            key = channel.register(selector, 0);
        }

        @Override
        public void send(int bytes, long sequence) throws IOException {
            Payload.write(memory, 0, bytes, sequence);
            for (buffer.clear().limit(bytes); buffer.hasRemaining(); ) {
                if (channel.write(buffer) == 0) await(key, SelectionKey.OP_WRITE);
            }
        }

        @Override
        public void receive(int bytes, long sequence) throws IOException {
            for (buffer.clear().limit(bytes); buffer.hasRemaining(); ) {
                await(key, SelectionKey.OP_READ);
                if (channel.read(buffer) < 0) throw new EOFException("The peer has closed the connection.");
            }
            Payload.check(memory, 0, bytes, sequence);
        }

        @Override
        public void awaitEnd() throws IOException {
            while (channel.read(buffer.clear()) == 0) await(key, SelectionKey.OP_READ);
            if (buffer.position() > 0) throw new IOException("The peer has sent more than was expected.");
        }

        @Override
        public void close() throws IOException {
            channel.close();
            // The descriptor of a registered channel stays open until the next selection.
            selector.selectNow();
        }
    }
}
