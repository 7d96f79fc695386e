package io.verbena.sockets;

import io.verbena.internal.connection.SocketAddresses;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The channel of an upgrade by a stream. The messages are the first bytes of the stream that then becomes the link. */
final class StreamUpgradeChannel implements UpgradeChannel {
    private final StreamLink link;
    private final boolean isClient;
    private final ByteBuffer incoming = ByteBuffer.allocate(UpgradeMessage.BYTES);

    StreamUpgradeChannel(StreamLink connected, boolean isClient) {
        this.link = connected;
        this.isClient = isClient;
    }

    @Override
    public void send(UpgradeMessage message) throws IOException {
        // The link's backlog has room for far more than an attempt's messages.
        for (ByteBuffer bytes = message.encode(); bytes.hasRemaining(); ) link.write(bytes);
        link.flush();
    }

    @Override
    public @Nullable UpgradeMessage poll() throws IOException {
        if (link.read(incoming) < 0) throw new EOFException("the peer has given up");
        if (incoming.hasRemaining()) return null;
        try {
            return UpgradeMessage.decode(incoming.flip());
        } finally {
            incoming.clear();
        }
    }

    @Override
    public byte[] identity() {
        byte[] local = SocketAddresses.toBytes(link.stream().localAddress().orElseThrow());
        byte[] remote = SocketAddresses.toBytes(link.stream().remoteAddress().orElseThrow());
        return ByteBuffer.allocate(local.length + remote.length)
                .put(isClient ? local : remote)
                .put(isClient ? remote : local)
                .array();
    }

    /** A stream notices its peer's death by itself. */
    @Override
    public long processId() {
        return 0;
    }

    @Override
    public ConnectionLink openLink(ReadinessWaiters waiters, long peerProcess) {
        link.signalTo(waiters);
        return link;
    }

    @Override
    public void close(boolean keepsLink) {
        if (!keepsLink) link.close(false);
    }
}
