package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.internal.linux.Epoll;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import java.util.ArrayDeque;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A Unix socket to another device, and the files mapped through it. Any thread may send, without blocking; only the
 * service thread receives. A mapping may be used only under a worker's lock, because unmapping waits for those locks.
 */
final class PeerLink {
    /** A paused peer cannot cause this many: it causes one message for each queue pair, region and worker. */
    private static final int MAX_BACKLOG = 1 << 18;

    final UnixSocket socket;
    final ImportedRegions imports = new ImportedRegions(this);
    final PeerMappedRegions mappedByPeer = new PeerMappedRegions(this);

    private record Pending(
            int kind, long first, long second, @Nullable FileDescriptorHandle attachment) {}

    private final Set<Runnable> closeListeners = ConcurrentHashMap.newKeySet();
    private final ArrayDeque<Pending> backlog = new ArrayDeque<>();
    private final SocketMessage outgoing = new SocketMessage();
    private final Epoll epoll;
    private final ShmCounters counters;
    private @Nullable Gid peer;
    private @Nullable MemoryMapping directoryMapping;
    private volatile @Nullable DeviceDirectory directory;
    private volatile boolean isDead;

    PeerLink(UnixSocket socket, Epoll epoll, ShmCounters counters, @Nullable Gid peer) {
        this.socket = socket;
        this.epoll = epoll;
        this.counters = counters;
        this.peer = peer;
    }

    /** Returns null on an accepted link until the peer's hello arrives. */
    @Nullable
    Gid peer() {
        return peer;
    }

    /** Returns null before the peer's hello and after the link has ended. */
    @Nullable
    DeviceDirectory directory() {
        return directory;
    }

    boolean isDead() {
        return isDead;
    }

    void onHello(Gid gid, @Nullable MemoryMapping mapping) {
        if (peer == null) peer = gid;
        if (mapping == null) return;
        if (directoryMapping != null) {
            mapping.close();
            return;
        }
        directoryMapping = mapping;
        directory = new DeviceDirectory(mapping.segment());
    }

    /** Runs the listener when the link ends. The caller checks {@link #isDead} afterwards, in case it already has. */
    void addCloseListener(Runnable closeListener) {
        closeListeners.add(closeListener);
    }

    void removeCloseListener(Runnable closeListener) {
        closeListeners.remove(closeListener);
    }

    /** Rings a peer's doorbell, with a system call only if its worker sleeps. The caller holds a worker's lock. */
    void ring(long doorbellId) {
        DeviceDirectory current = directory;
        if (current != null && !current.ring(doorbellId)) return;
        wake(doorbellId);
    }

    /** Asks the peer's service thread to ring the doorbell. */
    void wake(long doorbellId) {
        counters.wakeUpsSent.incrementAndGet();
        send(SocketMessage.WAKE, doorbellId, 0, null);
    }

    void sendOffer(ChannelOffer offer, FileDescriptorHandle channel) {
        send(SocketMessage.OFFER_CHANNEL, SocketMessage.firstOf(offer), SocketMessage.secondOf(offer), channel);
    }

    /** The caller still owns the attachment. A failure to send ends the link, or makes a request time out. */
    synchronized void send(int kind, long first, long second, @Nullable FileDescriptorHandle attachment) {
        if (isDead || (backlog.isEmpty() && trySend(kind, first, second, attachment))) return;
        if (backlog.size() == MAX_BACKLOG) {
            socket.shutDown();
            return;
        }
        try {
            backlog.add(new Pending(kind, first, second, attachment == null ? null : attachment.duplicate()));
            if (backlog.size() == 1) epoll.modify(socket.number(), Epoll.READABLE | Epoll.WRITABLE);
        } catch (SystemCallException failure) {
            counters.reportShortage("queue a message for a slow peer", failure);
        }
    }

    private boolean trySend(int kind, long first, long second, @Nullable FileDescriptorHandle attachment) {
        outgoing.set(kind, first, second);
        try {
            return socket.send(outgoing.bytes, attachment) != UnixSocket.WOULD_BLOCK;
        } catch (SystemCallException failure) {
            counters.reportShortage("send to a peer", failure);
            socket.shutDown(); // Continuing without the message could leave the peer asleep for ever.
            return true;
        }
    }

    synchronized void sendBacklog() {
        for (Pending next = backlog.peek(); next != null; next = backlog.peek()) {
            if (!trySend(next.kind, next.first, next.second, next.attachment)) return;
            discardOldest();
            if (backlog.isEmpty()) epoll.modify(socket.number(), Epoll.READABLE);
        }
    }

    private void discardOldest() {
        FileDescriptorHandle attachment = backlog.remove().attachment;
        if (attachment != null) attachment.close();
    }

    /** Ends the link. {@code quiesce} must wait until no worker can still be using the link's mappings. */
    void close(Runnable quiesce) {
        synchronized (this) {
            directory = null;
            isDead = true;
            while (!backlog.isEmpty()) discardOldest();
            epoll.remove(socket.number());
            socket.close();
        }
        closeListeners.forEach(Runnable::run);
        imports.unmapAll(quiesce);
        if (directoryMapping != null) directoryMapping.close();
    }
}
