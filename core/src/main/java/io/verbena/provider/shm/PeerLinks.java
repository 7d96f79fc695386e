package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.Status;
import io.verbena.internal.linux.Epoll;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import io.verbena.internal.util.LongMap;
import io.verbena.provider.soft.ServiceThread;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A device's listening socket and its links. Any thread may open a link; the service thread accepts and reads them. */
final class PeerLinks implements ServiceThread.Waiter {
    private static final int MESSAGES_PER_TURN = 64;
    /** When descriptors run out the listener stays readable, so the thread ignores it this long instead of spinning. */
    private static final long ACCEPT_PAUSE_NANOS = 100_000_000;

    private final Map<Gid, PeerLink> outgoing = new HashMap<>();
    private final LongMap<PeerLink> byDescriptor = new LongMap<>();
    private final SocketMessage incoming = new SocketMessage();
    private final int userId = Linux.userId();
    private final ShmDevice device;
    private final Epoll epoll;
    private final UnixSocket listener;
    /** If reading throws, the next {@link #await} closes this link, because a message may have been lost. */
    private @Nullable PeerLink linkBeingRead;

    private boolean isAcceptPaused;
    private long acceptAgainAt;

    PeerLinks(ShmDevice device, Gid gid) {
        this.device = device;
        this.epoll = new Epoll();
        try {
            this.listener = UnixSocket.listen(socketName(gid));
        } catch (SystemCallException failure) {
            epoll.close();
            throw failure;
        }
        epoll.add(listener.number(), Epoll.READABLE);
    }

    static String socketName(Gid gid) {
        return "verbena-shm-" + HexFormat.of().formatHex(gid.toBytes());
    }

    /** Returns the link for offering channels to {@code peer}, or null if no device of this user has that GID. */
    synchronized @Nullable PeerLink linkTo(Gid peer) {
        PeerLink link = outgoing.get(peer);
        if (link != null) return link;
        try {
            link = register(UnixSocket.connect(socketName(peer)), peer);
        } catch (SystemCallException failure) {
            if (failure.errno() != Errno.ECONNREFUSED) throw failure;
        }
        if (link != null) outgoing.put(peer, link);
        return link;
    }

    private synchronized @Nullable PeerLink register(UnixSocket socket, @Nullable Gid peer) {
        try {
            if (socket.peerUserId() != userId) {
                device.counters.linksRefused.incrementAndGet();
                socket.close();
                return null;
            }
            var link = new PeerLink(socket, epoll, device.counters, peer);
            link.send(SocketMessage.HELLO, device.gid.high(), device.gid.low(), device.directoryFile());
            byDescriptor.add(socket.number(), link);
            epoll.add(socket.number(), Epoll.READABLE);
            return link;
        } catch (RuntimeException | Error failure) {
            try (socket) {
                byDescriptor.remove(socket.number());
            }
            throw failure;
        }
    }

    @Override
    public void await(long nanos) {
        if (linkBeingRead != null) closeLink(linkBeingRead);
        linkBeingRead = null;
        if (isAcceptPaused && System.nanoTime() - acceptAgainAt >= 0) {
            isAcceptPaused = false;
            epoll.modify(listener.number(), Epoll.READABLE);
        }
        int count = epoll.await(isAcceptPaused ? Math.min(nanos, ACCEPT_PAUSE_NANOS) : nanos);
        for (int i = 0; i < count; i++) {
            PeerLink link = byDescriptor.get(epoll.ready(i));
            linkBeingRead = link;
            if (link != null) serve(link);
            else if (epoll.ready(i) == listener.number()) accept();
            linkBeingRead = null;
        }
    }

    @Override
    public void wakeup() {
        epoll.wakeup();
    }

    private void accept() {
        try {
            UnixSocket socket = listener.accept();
            if (socket != null) register(socket, null);
        } catch (SystemCallException failure) {
            device.counters.reportShortage("accept a peer", failure);
            isAcceptPaused = true;
            acceptAgainAt = System.nanoTime() + ACCEPT_PAUSE_NANOS;
            epoll.modify(listener.number(), 0);
        }
    }

    private void serve(PeerLink link) {
        link.sendBacklog();
        for (int i = 0; i < MESSAGES_PER_TURN; i++) {
            int length = link.socket.receive(incoming.bytes);
            if (length == UnixSocket.WOULD_BLOCK) return;
            if (length != SocketMessage.BYTES || !incoming.hasKnownVersion()) {
                if (length != UnixSocket.ENDED) device.counters.malformed.incrementAndGet();
                closeLink(link);
                return;
            }
            dispatch(link);
            if (incoming.kind() == SocketMessage.WAKE) return; // A task is waiting, and more messages are rare.
        }
    }

    private void dispatch(PeerLink link) {
        long first = incoming.first();
        switch (incoming.kind()) {
            case SocketMessage.HELLO ->
                link.onHello(Gid.of(first, incoming.second()), mapAttachment(link, DeviceDirectory.BYTES, true));
            case SocketMessage.OFFER_CHANNEL -> onOffer(link, incoming.offer());
            case SocketMessage.WAKE -> device.directory.ring(first);
            case SocketMessage.REQUEST_MEMORY -> device.exports.sendFile(first, link);
            case SocketMessage.MEMORY -> onMemory(link, first, incoming.second() == 0);
            case SocketMessage.UNMAP_MEMORY -> link.imports.unmap(first, device::quiesce);
            case SocketMessage.OFFER_MEMORY -> link.imports.findOrRequest(first);
            case SocketMessage.MAPPED_MEMORY -> link.mappedByPeer.onMapped(first);
            default -> {}
        }
    }

    private void onOffer(PeerLink link, @Nullable ChannelOffer offer) {
        Gid peer = link.peer();
        MemoryMapping mapping = peer == null || offer == null ? null : mapAttachment(link, ChannelFile.BYTES, true);
        if (peer == null || offer == null || mapping == null) return;
        var channel = new ChannelFile(mapping);
        if (device.queuePair(offer.target()) instanceof ShmQueuePair pair
                && pair.onChannelOffered(link, peer, offer, channel)) return;
        device.counters.undeliverable.incrementAndGet();
        channel.refuse(Status.RETRY_EXC_ERR);
        channel.unmap();
        link.wake(offer.doorbellId());
    }

    private void onMemory(PeerLink link, long memoryId, boolean isWritable) {
        MemoryMapping mapping = mapAttachment(link, 1, isWritable);
        if (mapping == null) return;
        if (!link.imports.add(memoryId, mapping)) {
            mapping.close();
            return;
        }
        device.counters.filesMapped.incrementAndGet();
        if (link.directory() != null) link.send(SocketMessage.MAPPED_MEMORY, memoryId, 0, null);
    }

    /** Returns null if the file is missing, unsealed or too small, or if the process lacks the resources to map it. */
    private @Nullable MemoryMapping mapAttachment(PeerLink link, long minBytes, boolean isWritable) {
        try (FileDescriptorHandle file = link.socket.takeAttachment()) {
            // The kernel drops a descriptor for which the receiver has no room.
            if (file == null) throw new SystemCallException("recvmsg", Errno.EMFILE);
            MemoryMapping mapping = MemoryMapping.ofSealedFile(file, isWritable);
            if (mapping.segment().byteSize() >= minBytes) return mapping;
            mapping.close();
            device.counters.malformed.incrementAndGet();
        } catch (SystemCallException failure) {
            device.counters.reportShortage("map a peer's memory", failure);
        }
        return null;
    }

    /** Safe to repeat after a failure: a closed socket has the number -1, and closes only once. */
    private void closeLink(PeerLink link) {
        synchronized (this) {
            outgoing.remove(link.peer(), link);
            byDescriptor.remove(link.socket.number());
        }
        device.exports.removeImporter(link);
        link.close(device::quiesce);
        device.counters.linksEnded.incrementAndGet();
    }

    /** Call only after the service thread has stopped. */
    void close() {
        listener.close();
        if (linkBeingRead != null) closeLink(linkBeingRead);
        byDescriptor.values().forEach(this::closeLink);
        epoll.close();
    }
}
