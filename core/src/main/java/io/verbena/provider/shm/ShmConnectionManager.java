package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Gid;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Epoll;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.linux.UnixSocket;
import io.verbena.provider.cm.CmAgent;
import io.verbena.provider.cm.CmConnection;
import io.verbena.provider.cm.CmLink;
import io.verbena.provider.cm.CmMessage;
import io.verbena.provider.cm.SoftConnectionManager;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.RejectReasons;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The connection manager of {@code shm}. A listener is an abstract Unix socket that is named after its address, and each
 * connection has a socket of its own, whose end tells of a peer's death. A message is the sender's GID and then a MAD.
 */
final class ShmConnectionManager extends SoftConnectionManager {
    /** The sockets of callers that have yet to send their request. Beyond this many, the oldest is dropped. */
    private static final int MAX_SILENT_CALLERS = 1024;

    /** A listener whose caller finds no descriptor free is left alone for this long. */
    private static final long ACCEPT_PAUSE_NANOS = MILLISECONDS.toNanos(100);

    private final Gid gid;
    private final int userId = Linux.userId();
    private final Epoll epoll = new Epoll();
    private final MemorySegment buffer = Arena.ofAuto().allocate(Gid.BYTES + CmMessage.BYTES);
    private final Map<Integer, UnixSocket> listeners = new HashMap<>();
    private final Map<Integer, Link> links = new HashMap<>();
    private final SequencedSet<Link> silent = new LinkedHashSet<>();
    private boolean isAcceptPaused;
    private long acceptAgainAt;

    ShmConnectionManager(ShmDevice device) {
        super(new CmAgent(device.random(), () -> device.ports().getFirst(), device.cmCounters));
        this.gid = device.gid;
    }

    /** Only the user's thread drives this manager, which needs no timers. */
    @Override
    protected void withAgent(LongConsumer action) {
        action.accept(0);
    }

    private String nameOf(InetAddress address, int port) {
        return "verbena-cm-%d-%s-%d".formatted(userId, address.isAnyLocalAddress() ? "any" : Gid.of(address), port);
    }

    @Override
    protected @Nullable Runnable tryBind(InetSocketAddress local) {
        if (!isOfThisHost(local.getAddress()))
            throw ConnectionErrors.cannotListen(
                    local, "this host has no such address. Name one that `ip address` shows");
        UnixSocket socket;
        try {
            socket = UnixSocket.listen(nameOf(local.getAddress(), local.getPort()));
        } catch (SystemCallException failure) {
            if (failure.errno() == Errno.EADDRINUSE) return null;
            throw failure;
        }
        watch(socket);
        listeners.put(socket.number(), socket);
        return () -> {
            listeners.remove(socket.number());
            drop(socket);
        };
    }

    @Override
    public ConnectionHandle connect(@Nullable InetAddress source, InetSocketAddress remote, ConnectionParameters own) {
        if (!isOfThisHost(remote.getAddress()))
            throw ConnectionErrors.cannotReach(remote, "shm reaches only this host. Use a NIC or udp");
        UnixSocket socket = tryConnect(remote.getAddress(), remote);
        if (socket == null) socket = tryConnect(Gid.ZERO.toInetAddress(), remote);
        if (socket == null)
            throw RejectReasons.explain(ConnectionErrors.describe(remote), RejectReasons.NO_LISTENER, new byte[0]);
        Link link = admit(socket);
        if (link == null)
            throw ConnectionErrors.cannotReach(
                    remote, "the listener belongs to another user, and shm admits only the same user");
        return connect(link, remote.getAddress(), remote, own, connection -> link.connection = connection);
    }

    private @Nullable UnixSocket tryConnect(InetAddress address, InetSocketAddress remote) {
        try {
            return UnixSocket.connect(nameOf(address, remote.getPort()));
        } catch (SystemCallException failure) {
            if (failure.errno() == Errno.ECONNREFUSED) return null;
            if (failure.errno() != Errno.EAGAIN) throw failure;
            throw RejectReasons.explain(ConnectionErrors.describe(remote), RejectReasons.NO_RESOURCES, new byte[0]);
        }
    }

    private static boolean isOfThisHost(InetAddress address) {
        try {
            return address.isAnyLocalAddress()
                    || address.isLoopbackAddress()
                    || NetworkInterface.getByInetAddress(address) != null;
        } catch (SocketException failure) {
            throw new RdmaException(
                    RdmaException.Kind.FAILED,
                    "Cannot list this host's addresses (%s).".formatted(failure.getMessage()),
                    failure);
        }
    }

    /** Takes over the socket. Returns null if its other end belongs to another user. */
    private @Nullable Link admit(UnixSocket socket) {
        if (socket.peerUserId() != userId) {
            socket.close();
            return null;
        }
        watch(socket);
        var link = new Link(socket);
        links.put(socket.number(), link);
        return link;
    }

    private void watch(UnixSocket socket) {
        try {
            epoll.add(socket.number(), Epoll.READABLE);
        } catch (SystemCallException failure) {
            socket.close();
            throw failure;
        }
    }

    private void drop(UnixSocket socket) {
        epoll.remove(socket.number());
        socket.close();
    }

    @Override
    public @Nullable ConnectionEvent next() {
        ConnectionEvent event = super.next();
        if (event != null) return event;
        if (nanosUntilDue() == 0) setAcceptPaused(false);
        int ready = epoll.await(0);
        for (int i = 0; i < ready; i++) {
            UnixSocket listener = listeners.get(epoll.ready(i));
            Link link = listener != null ? acceptFrom(listener) : links.get(epoll.ready(i));
            if (link != null) link.receive();
        }
        return super.next();
    }

    private @Nullable Link acceptFrom(UnixSocket listener) {
        try {
            UnixSocket socket = listener.accept();
            Link link = socket == null ? null : admit(socket);
            if (link != null) silent.add(link);
            if (silent.size() > MAX_SILENT_CALLERS) silent.getFirst().release();
            return link;
        } catch (SystemCallException _) {
            setAcceptPaused(true);
            return null;
        }
    }

    private void setAcceptPaused(boolean isPaused) {
        isAcceptPaused = isPaused;
        acceptAgainAt = System.nanoTime() + ACCEPT_PAUSE_NANOS;
        for (int listener : listeners.keySet()) epoll.modify(listener, isPaused ? 0 : Epoll.READABLE);
    }

    @Override
    public long nanosUntilDue() {
        return isAcceptPaused ? Math.max(0, acceptAgainAt - System.nanoTime()) : Long.MAX_VALUE;
    }

    @Override
    public void wakeOnEvent(Poller.Membership member) {
        super.wakeOnEvent(member);
        member.watch(epoll.number());
    }

    @Override
    public String timeoutRemedy() {
        return "Check that its program polls its connection manager, and answers requests.";
    }

    @Override
    public void close() {
        super.close();
        List.copyOf(links.values()).forEach(Link::release);
        epoll.close();
    }

    private final class Link implements CmLink {
        private final UnixSocket socket;
        private Gid peer = Gid.ZERO;
        private @Nullable CmConnection connection;

        Link(UnixSocket socket) {
            this.socket = socket;
        }

        /** Takes one message. A link that is left without a connection has been refused. */
        void receive() {
            int length = socket.receive(buffer);
            if (length == UnixSocket.WOULD_BLOCK) return;
            if (length != buffer.byteSize()) {
                if (connection != null) connection.onPeerGone();
                release();
                return;
            }
            silent.remove(this);
            if (peer.equals(Gid.ZERO))
                peer = Gid.fromBytes(buffer.asSlice(0, Gid.BYTES).toArray(JAVA_BYTE));
            CmConnection addressed =
                    agent.onMessage(this, buffer.asSlice(Gid.BYTES).toArray(JAVA_BYTE), 0);
            if (connection == null) connection = addressed;
            if (connection == null) release();
        }

        @Override
        public Gid gid() {
            return peer;
        }

        @Override
        public int lid() {
            return 0;
        }

        @Override
        public boolean isAt(InetAddress address) {
            return true;
        }

        @Override
        public boolean isReliable() {
            return true;
        }

        /** The socket has room for all of a connection's few messages, and a peer that has gone shows at the next receive. */
        @Override
        public void send(byte[] message) {
            MemorySegment.copy(gid.toBytes(), 0, buffer, JAVA_BYTE, 0, Gid.BYTES);
            MemorySegment.copy(message, 0, buffer, JAVA_BYTE, Gid.BYTES, message.length);
            if (socket.number() >= 0) socket.send(buffer, null);
        }

        @Override
        public void release() {
            silent.remove(this);
            if (links.remove(socket.number()) != null) drop(socket);
        }
    }
}
