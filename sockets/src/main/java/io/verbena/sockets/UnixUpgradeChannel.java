package io.verbena.sockets;

import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** The channel of an upgrade on one host: a Unix socket, on which the client's first message brings the rings' file. */
final class UnixUpgradeChannel implements UpgradeChannel {
    private final UnixSocket socket;
    private final SocketUpgrader upgrader;
    private final boolean isClient;

    /** One byte more than a message, so that a longer one shows. */
    private final MemorySegment buffer = Arena.ofAuto().allocate(UpgradeMessage.BYTES + 1);

    private @Nullable FileDescriptorHandle file;
    private @Nullable ConnectionLink link;

    UnixUpgradeChannel(UnixSocket socket, SocketUpgrader upgrader, boolean isClient) {
        this.socket = socket;
        this.upgrader = upgrader;
        this.isClient = isClient;
    }

    static UnixUpgradeChannel connect(String listenerName, SocketUpgrader upgrader) throws UpgradeFailure {
        UnixUpgradeChannel channel;
        try {
            channel = new UnixUpgradeChannel(connectOrLingering(listenerName), upgrader, true);
        } catch (SystemCallException failure) {
            if (failure.errno() == Errno.ECONNREFUSED) throw new UpgradeFailure(TcpReason.NO_AGENT);
            throw new UpgradeFailure(
                    failure.errno() == Errno.EAGAIN ? TcpReason.BUSY : TcpReason.FAILED, failure.getMessage());
        }
        if (channel.isPeerSameUser()) return channel;
        channel.close(false);
        throw new UpgradeFailure(TcpReason.OTHER_USER);
    }

    private static UnixSocket connectOrLingering(String listenerName) {
        try {
            return UnixSocket.connect(listenerName);
        } catch (SystemCallException failure) {
            if (failure.errno() != Errno.ECONNREFUSED) throw failure;
            return UnixSocket.connect(listenerName.concat(UpgradeListeners.CLOSED_SUFFIX));
        }
    }

    boolean isPeerSameUser() {
        return socket.peerUserId() == Linux.userId();
    }

    @Override
    public void send(UpgradeMessage message) throws IOException {
        boolean isClaim = message.kind() == UpgradeMessage.Kind.CLAIM;
        if (isClaim) file = MemoryMapping.newSealedFile("verbena-socket", RingLink.FILE_BYTES);
        MemorySegment bytes =
                buffer.asSlice(0, UpgradeMessage.BYTES).copyFrom(MemorySegment.ofBuffer(message.encode()));
        // A peer that has closed may have said why, which the next poll finds.
        if (socket.send(bytes, isClaim ? file : null) == UnixSocket.WOULD_BLOCK)
            throw new IOException("the peer does not read");
    }

    /** Returns the next message as it has come, or null while there is none. */
    @Nullable
    ByteBuffer pollBytes() throws EOFException {
        int length = socket.receive(buffer);
        if (length == UnixSocket.ENDED) throw new EOFException("the peer has given up");
        if (length == UnixSocket.WOULD_BLOCK) return null;
        if (!isClient && file == null) file = socket.takeAttachment();
        return buffer.asSlice(0, length).asByteBuffer();
    }

    @Override
    public @Nullable UpgradeMessage poll() throws IOException {
        ByteBuffer bytes = pollBytes();
        return bytes == null ? null : UpgradeMessage.decode(bytes);
    }

    /** Only a process of the same user could relay, and the system hides nothing from that process anyway. */
    @Override
    public byte[] identity() {
        return new byte[0];
    }

    @Override
    public long processId() throws IOException {
        return upgrader.ringMonitor().processId;
    }

    @Override
    public ConnectionLink openLink(ReadinessWaiters waiters, long peerProcess) throws IOException {
        // The kernel drops a descriptor for which the receiver has no room.
        if (file == null) throw new IOException("no descriptor is left for the shared memory; raise `ulimit -n`");
        RingMonitor monitor = upgrader.ringMonitor();
        MemoryMapping mapping = MemoryMapping.ofSealedFile(file);
        if (mapping.segment().byteSize() != RingLink.FILE_BYTES) {
            mapping.close();
            throw new ProtocolException("the shared memory has the wrong size");
        }
        link = new RingLink(mapping, isClient, peerProcess, waiters, monitor);
        return link;
    }

    @Override
    public void close(boolean keepsLink) {
        if (link != null && !keepsLink) link.close(false);
        if (file != null) file.close();
        socket.close();
    }
}
