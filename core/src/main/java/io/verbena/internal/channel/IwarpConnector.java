package io.verbena.internal.channel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Connects an endpoint's channels on one iWARP device, through its connection manager. The handshake tells a caller the port
 * and a random token, which the caller's request has to repeat. So only a peer that has passed the handshake gets a queue pair.
 */
final class IwarpConnector {
    private static final int TOKEN_BYTES = 2 * Long.BYTES;
    private static final int MAX_EVENTS_PER_POLL = 16;
    private static final long RELEASE_CHECK_NANOS = MILLISECONDS.toNanos(100);

    private final DeviceQueues queues;
    private final ConnectionManager manager;
    private final Map<UUID, Attempt> awaited = new HashMap<>();
    private final Map<Connection, Attempt> connecting = new HashMap<>();
    /** The channels that were closed while their call was unanswered, each with the action that closes its queue pair. */
    private final Map<VerbsFrameChannel, Runnable> unreleased = new LinkedHashMap<>();

    private final EventLoop.Timer releaseCheck;
    private @Nullable ConnectionListener listener;

    IwarpConnector(DeviceQueues queues) {
        this.queues = queues;
        this.releaseCheck = queues.loop.newTimer(this::closeReleased);
        this.manager = queues.adapter.device.newConnectionManager();
        try {
            queues.loop.addSource(manager::join);
        } catch (RuntimeException failure) {
            manager.close();
            throw failure;
        }
    }

    /** The attempt to connect one channel, as the caller or as the listener. */
    final class Attempt {
        private final VerbsFrameChannel channel;
        private final IwarpFraming framing;
        private final UUID token = queues.contextState.platform.randomUuid();
        private @Nullable Connection connection;

        Attempt(VerbsFrameChannel channel, IwarpFraming framing) {
            this.channel = channel;
            this.framing = framing;
        }

        /** Returns what the caller has to be told: the port (2 bytes), and the token. Throws {@link RdmaException}. */
        byte[] invite() {
            int port = listener().address().getPort();
            awaited.put(token, this);
            return ByteBuffer.allocate(Character.BYTES + TOKEN_BYTES)
                    .putChar((char) port)
                    .putLong(token.getMostSignificantBits())
                    .putLong(token.getLeastSignificantBits())
                    .array();
        }

        /** Throws {@link IllegalArgumentException} unless the invitation is a result of the peer's {@link #invite}. */
        void dial(Gid peer, byte[] invitation) {
            if (invitation.length != Character.BYTES + TOKEN_BYTES)
                throw new IllegalArgumentException("the peer's device does not run iWARP");
            InetAddress host = queues.contextState.adapters.withScope(peer.toInetAddress(), null);
            ByteBuffer request = ByteBuffer.allocate(TOKEN_BYTES + IwarpFraming.GREETING_BYTES)
                    .put(invitation, Character.BYTES, TOKEN_BYTES)
                    .put(framing.greeting());
            track(manager.connect(
                    channel.pair,
                    new InetSocketAddress(host, ByteBuffer.wrap(invitation).getChar()),
                    optionsWith(request.array())));
        }

        /** The caller's first frame may come before the event that the connection stands, and has to be answered. */
        private void accept(Connection request, ByteBuffer greeting) {
            framing.onGreeting(greeting);
            track(request.accept(channel.pair, optionsWith(framing.greeting())));
        }

        private void track(Connection begun) {
            connection = begun;
            connecting.put(begun, this);
        }

        private void onStateChanged(Connection changed) {
            if (changed.state() == Connection.State.CONNECTING) return;
            connecting.remove(changed);
            if (changed.state() != Connection.State.ESTABLISHED) {
                channel.fail(changed.failure()
                        .map(RdmaException::getMessage)
                        .orElse("The peer has dropped the connection."));
            } else if (!framing.hasGreeting()) {
                framing.onGreeting(ByteBuffer.wrap(changed.privateData()));
                channel.sendProbe();
            }
        }

        /** Runs {@code closePair} as soon as that would not block. A connection that stands ends with its queue pair. */
        void cancelThen(Runnable closePair) {
            awaited.remove(token);
            if (connection != null && connecting.remove(connection) != null) {
                connection.close();
                unreleased.put(channel, closePair);
                closeReleased();
            } else {
                closePair.run();
            }
        }
    }

    private void closeReleased() {
        for (VerbsFrameChannel channel : List.copyOf(unreleased.keySet())) {
            if (!InternalAccess.handle(channel.pair).wouldCloseBlock())
                Objects.requireNonNull(unreleased.remove(channel)).run();
        }
        if (!unreleased.isEmpty()) releaseCheck.start(RELEASE_CHECK_NANOS);
    }

    /** The handshake's own deadline ends an attempt sooner. */
    private static ConnectOptions optionsWith(byte[] privateData) {
        return ConnectOptions.builder()
                .privateData(privateData)
                .timeout(Duration.ofDays(1))
                .build();
    }

    private ConnectionListener listener() {
        InetAddress address = queues.adapter.gid().toInetAddress();
        if (listener != null && listener.address().getAddress().equals(address)) return listener;
        if (listener != null) listener.close();
        listener = null;
        listener = manager.listen(new InetSocketAddress(queues.contextState.adapters.withScope(address, null), 0));
        return listener;
    }

    /** Accepts at most one caller, since that takes several calls into the kernel. Returns the work done. */
    int poll() {
        for (int work = 0; work < MAX_EVENTS_PER_POLL; work++) {
            Connection changed = manager.poll();
            if (changed == null) return work;
            Attempt attempt = connecting.get(changed);
            if (attempt != null) attempt.onStateChanged(changed);
            else if (changed.state() == Connection.State.REQUESTED && tryAccept(changed)) return work + 1;
        }
        return MAX_EVENTS_PER_POLL;
    }

    private boolean tryAccept(Connection request) {
        ByteBuffer data = ByteBuffer.wrap(request.privateData());
        Attempt attempt = awaited.remove(new UUID(data.getLong(), data.getLong()));
        if (attempt == null) request.reject("this port belongs to a Verbena endpoint, which expects no such caller");
        else attempt.accept(request, data);
        return attempt != null;
    }

    void close() {
        manager.close();
        releaseCheck.stop();
        unreleased.values().forEach(Runnable::run);
    }
}
