package io.verbena.control;

import static io.verbena.control.CoordinatorMessage.BYTES;
import static io.verbena.control.CoordinatorMessage.CLAIM;
import static io.verbena.control.CoordinatorMessage.DISMISSED;
import static io.verbena.control.CoordinatorMessage.GRANTED;
import static io.verbena.control.CoordinatorMessage.HELD;
import static io.verbena.control.CoordinatorMessage.RECORD;
import static io.verbena.control.CoordinatorMessage.UNWATCH;
import static io.verbena.control.CoordinatorMessage.WATCH;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.control.CoordinatorMessage.RecordKey;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeContext;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.ByteSizes;
import java.security.MessageDigest;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A coordinator's state: which session holds each id, the records, and their watchers. All of it is bounded. */
final class RecordRegistry implements ConnectionOwner {
    private static final int MAX_SESSIONS = 8192;
    private static final long MAX_BYTES = 256 << 20;
    private static final long MAX_BYTES_PER_SESSION = 16 << 20;

    /** The approximate heap overhead of one record or watch. */
    private static final int ENTRY_BYTES = 512;

    /** A node that has lost its connection dials again five times a second, and must find its id still free. */
    private static final long RETURN_NANOS = MILLISECONDS.toNanos(600);

    private static final byte[] EMPTY = {};

    private final HandshakeContext handshakes;
    private final Set<NodeSession> sessions = new LinkedHashSet<>();
    private final Map<Long, NodeSession> holders = new HashMap<>();
    private final Map<RecordKey, Set<NodeSession>> watchers = new HashMap<>();

    /** The ids whose holders may be about to come back, oldest first, each with when it became free. */
    private final SequencedMap<Long, Long> freedAt = new LinkedHashMap<>();

    /** Until {@link #RETURN_NANOS} after this time, any id may belong to a node of the coordinator's previous run. */
    private long startedAt;

    private long bytes;
    private long dropped;

    RecordRegistry(HandshakeContext handshakes) {
        this.handshakes = handshakes;
        this.startedAt = handshakes.loop.now();
    }

    @Override
    public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel none) {
        if (sessions.size() < MAX_SESSIONS) return HandshakeFields.NONE;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED, "it has its limit of " + MAX_SESSIONS + " nodes. Use etcd");
    }

    @Override
    public void onEstablished(EstablishedConnection connection) {
        sessions.add(new NodeSession(Objects.requireNonNull(connection.socket())));
    }

    Counters counters() {
        return Counters.builder()
                .level("claims.held", "Node ids that are claimed", holders::size)
                .level("bytes.held", "Bytes of the stored records and watches", () -> bytes)
                .count(
                        "connections.dropped",
                        "Connections of nodes that were dismissed or broke the protocol",
                        () -> dropped)
                .count(
                        "handshakes.turned_away",
                        "Callers that were silent, foreign or refused, or went away",
                        handshakes::turnedAway)
                .build();
    }

    /** Ends every connection, and clears all state. The registry may be used again. */
    void close() {
        sessions.forEach(session -> session.connection.close());
        sessions.clear();
        holders.clear();
        watchers.clear();
        freedAt.clear();
        startedAt = handshakes.loop.now();
        bytes = 0;
    }

    private void forgetOldVacancies(long now) {
        while (!freedAt.isEmpty() && now - freedAt.firstEntry().getValue() >= RETURN_NANOS) freedAt.pollFirstEntry();
    }

    private static long costOf(byte[] record) {
        return record.length == 0 ? 0 : ENTRY_BYTES + record.length;
    }

    private void notifyWatchers(RecordKey key, byte[] record) {
        CoordinatorMessage message = CoordinatorMessage.of(RECORD, key, record);
        for (RecordKey watched : List.of(key, key.folder()))
            watchers.getOrDefault(watched, Set.of()).forEach(watcher -> watcher.connection.send(key, message));
    }

    /** One node's connection. */
    private final class NodeSession implements CoordinatorMessageLink.Listener {
        final CoordinatorMessageLink connection;
        private final Map<RecordKey, byte[]> records = new LinkedHashMap<>();
        private final Set<RecordKey> watched = new HashSet<>();
        private @Nullable Long node;

        /** Distinguishes a holder that has reconnected from another node with the same id. */
        private byte[] token = EMPTY;

        private long ownBytes;
        private EventLoop.@Nullable Timer claimRetry;

        NodeSession(Sockets.Channel channel) {
            connection = new CoordinatorMessageLink(handshakes.loop, channel, this);
        }

        @Override
        public void onMessage(CoordinatorMessage message) {
            try {
                switch (message.kind()) {
                    case CLAIM -> claim(message.node(), message.bytes());
                    case CoordinatorMessage.CLAIM_ANY -> claimAny(message.node(), message.range(), message.bytes());
                    case RECORD -> publish(message.key(), message.bytes());
                    case WATCH -> watch(message.key());
                    case UNWATCH -> unwatch(message.key());
                    default -> {}
                }
            } catch (IllegalArgumentException | RdmaException refused) {
                dropped++;
                connection.send(
                        DISMISSED,
                        new CoordinatorMessage(
                                DISMISSED,
                                HandshakeFields.NONE.with(
                                        BYTES, String.valueOf(refused.getMessage()), ControlPlane.MAX_RECORD_BYTES)));
                leave();
            }
        }

        private void claimAny(long start, CoordinatorMessage.IdRange range, byte[] proof) {
            if (node != null || !sessions.contains(this)) return;
            long now = handshakes.loop.now();
            forgetOldVacancies(now);
            boolean isStarting = now - startedAt < RETURN_NANOS;
            boolean mayGetOneSoon = isStarting;
            for (long step = 0; step < range.count() && !isStarting; step++) {
                long id = range.first() + Math.floorMod(start - range.first() + step, range.count());
                if (holders.containsKey(id)) continue;
                if (!freedAt.containsKey(id)) {
                    claim(id, proof);
                    return;
                }
                mayGetOneSoon = true;
            }
            if (mayGetOneSoon) {
                if (claimRetry != null) claimRetry.stop();
                claimRetry = handshakes.loop.newTimer(() -> claimAny(start, range, proof));
                claimRetry.start(RETURN_NANOS / 10);
                return;
            }
            connection.send(
                    CoordinatorMessage.ALL_HELD, CoordinatorMessage.of(CoordinatorMessage.ALL_HELD, start, EMPTY));
        }

        private void claim(long wanted, byte[] proof) {
            if (node != null) return;
            NodeSession holder = holders.get(wanted);
            if (holder != null && !MessageDigest.isEqual(holder.token, proof)) {
                connection.send(
                        HELD,
                        CoordinatorMessage.of(
                                HELD,
                                wanted,
                                holder.connection
                                        .channel
                                        .remoteAddress()
                                        .getHostAddress()
                                        .getBytes(UTF_8)));
                return;
            }
            if (holder != null) holder.leave();
            node = wanted;
            token = proof;
            holders.put(wanted, this);
            connection.send(GRANTED, CoordinatorMessage.of(GRANTED, wanted, EMPTY));
        }

        private void publish(RecordKey key, byte[] record) {
            ControlPlane.checkRecord(key.name(), Math.max(1, record.length));
            if (node == null || node != key.node())
                throw new IllegalArgumentException("It published without the claim.");
            charge(costOf(record) - costOf(records.getOrDefault(key, EMPTY)));
            if (record.length == 0) records.remove(key);
            else records.put(key, record);
            notifyWatchers(key, record);
        }

        private void watch(RecordKey key) {
            ControlPlane.checkRecord(key.name(), 1);
            if (!watched.contains(key)) charge(ENTRY_BYTES);
            watched.add(key);
            watchers.computeIfAbsent(key, _ -> new LinkedHashSet<>()).add(this);
            if (key.isFolder()) {
                sessions.forEach(owner -> owner.records.forEach((each, record) -> {
                    if (each.folder().equals(key)) connection.send(each, CoordinatorMessage.of(RECORD, each, record));
                }));
                return;
            }
            NodeSession owner = holders.get(key.node());
            byte[] record = owner == null ? null : owner.records.get(key);
            if (record != null) connection.send(key, CoordinatorMessage.of(RECORD, key, record));
        }

        private void unwatch(RecordKey key) {
            if (!watched.remove(key)) return;
            charge(-ENTRY_BYTES);
            watchers.computeIfPresent(key, (_, others) -> others.remove(this) && others.isEmpty() ? null : others);
        }

        private void charge(long more) {
            if (ownBytes + more > MAX_BYTES_PER_SESSION || bytes + more > MAX_BYTES) {
                throw new RdmaException(
                        RdmaException.Kind.EXHAUSTED,
                        "It keeps at most %s for a node, and %s in all. Open fewer lanes, or use etcd."
                                .formatted(ByteSizes.format(MAX_BYTES_PER_SESSION), ByteSizes.format(MAX_BYTES)));
            }
            ownBytes += more;
            bytes += more;
        }

        @Override
        public void onEnded(String reason) {
            leave();
        }

        @Override
        public void onProtocolError() {
            dropped++;
        }

        private void leave() {
            if (!sessions.remove(this)) return;
            connection.close();
            if (node != null) {
                holders.remove(node);
                forgetOldVacancies(handshakes.loop.now());
                freedAt.putLast(node, handshakes.loop.now());
            }
            List.copyOf(watched).forEach(this::unwatch);
            bytes -= ownBytes;
            records.keySet().forEach(key -> notifyWatchers(key, EMPTY));
        }
    }
}
