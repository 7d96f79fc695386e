package io.verbena.memory;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.channel.LoopbackStream;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.provider.spi.ByteStream;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Connects a lane's queue pair to one node's through their control-plane records, probes the path, and replaces the
 * queue pair after a break. Used on the background loop, under the lane's lock.
 *
 * <p>Each end publishes a token for its queue pair, and the token of the queue pair that it is connected to. The lower
 * node connects a fresh queue pair to an unconnected one. The higher node connects only to a queue pair that names its
 * own, because otherwise each end could chase the other's previous queue pair for ever. When each end names the other,
 * both probe the path. An end that finds its partner replaced makes a fresh queue pair too. That one rule covers a
 * rebuild from either end or both, a restart, and a failed probe. On a one-sided lane the server's
 * {@link AcceptedLane} plays the lower node, whatever the ids.
 */
final class QueuePairConnector {
    private static final long MIN_POLL_NANOS = 200_000;
    private static final long MAX_POLL_NANOS = MILLISECONDS.toNanos(100);
    private static final long RETRY_NANOS = SECONDS.toNanos(1);

    private final LaneState state;
    private final RemoteNodeState peer;
    private final NodeResources resources;
    private final EventLoop.Timer pollTimer;
    private final EventLoop.Timer probeRetryTimer;
    private @Nullable RecordWatcher watcher;

    /** The published queue pair, until it is connected. */
    private @Nullable RcQueuePair freshPair;

    /** The probe beside the newest queue pair, if the device needs one. */
    private @Nullable LivenessProbe liveness;

    /** The adapter's path when the newest queue pair was made. */
    private @Nullable LocalPath pathOfPair;

    // What this end has published about its queue pair.
    private @Nullable QueuePairAddress address;
    private long token;
    private long partner;

    private @Nullable LaneRecord remoteRecord;
    private @Nullable RdmaException rejection;

    /** Why this end's last attempt to make or connect a queue pair failed. It tries again by itself. */
    private @Nullable RdmaException localFailure;

    /** Why the last TCP connection for a queue pair on {@code tcp} could not be made. */
    private @Nullable RdmaException dialFailure;

    private long generation = 1;
    private long pollNanos = MIN_POLL_NANOS;
    private boolean isRenewalWanted;

    /** Whether a probe has been sent, on this queue pair or an earlier one, since the lane was last connected. */
    private boolean isProbing;

    QueuePairConnector(LaneState state, RemoteNodeState peer) {
        this.state = state;
        this.peer = peer;
        this.resources = state.resources;
        this.pollTimer = resources.background().loop.newTimer(this::lockAndAdvance);
        this.probeRetryTimer = resources.background().loop.newTimer(() -> state.runInBackground(this::retryProbe));
    }

    /** Makes the first queue pair on the user's thread, so that a shortage is thrown to the user. */
    void prepare() {
        makePair();
    }

    private RcQueuePair makePair() {
        closeLiveness();
        pathOfPair = resources.adapter.path();
        RcQueuePair pair = state.queuePairs.newPair();
        try {
            if (!isSelf()) liveness = state.queuePairs.newProbe(pair);
        } catch (RdmaException failure) {
            pair.close();
            throw failure;
        }
        freshPair = pair;
        return pair;
    }

    private void closeLiveness() {
        if (liveness != null) state.queuePairs.close(liveness);
        liveness = null;
    }

    /** Breaks a connection whose peer's device has been silent for too long. */
    void checkLiveness() {
        LaneConnection connection = peer.connection;
        if (liveness == null || connection == null || connection.isStopped() || !connection.hasPosted()) return;
        if (!liveness.check(resources.background().loop.now())) connection.onSilence(LivenessProbe.SILENT);
    }

    private void onControlCall() {
        if (resources.adapter.hasSlowControlCalls) resources.background().loop.onControlCall();
    }

    void begin() {
        announce(Objects.requireNonNull(freshPair));
        if (!isSelf())
            watcher = new RecordWatcher(
                    resources.membership,
                    peer.node,
                    state.isOneSided
                            ? LaneRecord.nameOfAnswer(state.number, resources.membership.id())
                            : LaneRecord.nameOf(state.remoteLane, resources.membership.id()),
                    record -> state.runInBackground(() -> onRecord(record)));
        advance();
    }

    private boolean isSelf() {
        return peer.node == resources.membership.id();
    }

    private boolean isLower() {
        return !state.isOneSided && resources.membership.id() < peer.node;
    }

    private String recordName() {
        return state.isOneSided
                ? LaneRecord.nameOfRequest(state.number, peer.node)
                : LaneRecord.nameOf(state.number, peer.node);
    }

    /** The server of a one-sided lane never accesses this node's region, and so gets no key. */
    private RemoteRegion regionForPeer() {
        if (isSelf()) return resources.region.remote();
        return state.isOneSided ? RemoteRegion.of(0, 0, 0) : resources.published;
    }

    private void announce(RcQueuePair pair) {
        forgetSocket();
        token = resources.contextState.platform.random().nextLong(1, Long.MAX_VALUE);
        partner = LaneRecord.NOBODY;
        address = pair.address();
        publish();
    }

    private void publish() {
        var localRecord = new LaneRecord(
                resources.fabricDigest,
                state.remoteLane,
                generation,
                token,
                partner,
                Objects.requireNonNull(address),
                regionForPeer(),
                resources.options.baseOffset(),
                HandshakeMessage.VERSION,
                resources.sockets == null ? null : resources.sockets.address,
                liveness == null ? null : liveness.pair.address(),
                state.isOneSided ? resources.incarnation : 0);
        if (isSelf()) remoteRecord = localRecord;
        else resources.membership.publish(recordName(), localRecord.toFields());
    }

    private void onRecord(byte[] bytes) {
        try {
            remoteRecord = checked(LaneRecord.of(resources.membership.decode(peer.node, bytes)));
            rejection = null;
        } catch (RdmaException | IllegalArgumentException failure) {
            remoteRecord = null;
            rejection = Membership.rejectionOf(peer.node, failure);
        }
        advance();
    }

    private LaneRecord checked(LaneRecord record) {
        // A node that has since been upgraded may have left the record, so it may yet be replaced.
        if (record.wireVersion() < HandshakeMessage.VERSION)
            throw new Membership.Mismatch(peer.node, "release of Verbena", "an older one", "a newer one", true);
        if (record.pair().linkLayer() != resources.linkLayer)
            throw new Membership.Mismatch(
                    peer.node, "link layer", record.pair().linkLayer(), resources.linkLayer, false);
        if (!record.fabric().equals(resources.fabricDigest))
            throw new Membership.Mismatch(peer.node, "fabric", record.fabric(), resources.fabricDigest, false);
        if (record.remoteLane() != state.number)
            throw new Membership.Mismatch(
                    peer.node,
                    "lane " + state.remoteLane + "'s partner",
                    "lane " + record.remoteLane(),
                    "lane " + state.number,
                    false);
        return record;
    }

    /** Any thread may call this. */
    void advanceSoon() {
        resources.background().execute(this::lockAndAdvance);
    }

    private void lockAndAdvance() {
        state.runInBackground(this::advance);
    }

    /** Replaces the connection if it is broken and is not already being replaced. */
    void rebuild() {
        LaneConnection connection = peer.connection;
        isRenewalWanted = freshPair == null && (connection == null || connection.isStopped());

        advance();
    }

    /** Takes whichever steps are due. */
    void advance() {
        RdmaException nodeFailure = resources.failure;
        if (nodeFailure != null) peer.disconnect(nodeFailure.getMessage());
        // The peer would not notice the break while its probe is answered.
        if (freshPair == null && peer.connection != null && peer.connection.isStopped()) closeLiveness();
        boolean isWaiting = false;
        localFailure = null;
        try {
            if (nodeFailure == null && address != null && rejection == null && !state.isStopped)
                isWaiting = !exchange();
        } catch (RdmaException | IllegalArgumentException failure) {
            localFailure = failure instanceof RdmaException known ? known : Membership.rejectionOf(peer.node, failure);
            peer.disconnect(localFailure.getMessage());
            isRenewalWanted |= freshPair == null;
        }
        // The pause keeps a path that fails at once from flooding the control plane with new records.
        if (hasProbeFailed() && !probeRetryTimer.isRunning()) probeRetryTimer.start(RETRY_NANOS);
        if (!peer.finishDraining() || isWaiting) {
            pollTimer.start(pollNanos);
            pollNanos = Math.min(2 * pollNanos, MAX_POLL_NANOS);
        } else {
            pollNanos = MIN_POLL_NANOS;
            if (localFailure != null) pollTimer.start(RETRY_NANOS);
        }
    }

    /** Returns false while it must poll: for the old connection to drain, or for the probe. */
    private boolean exchange() {
        if (!resources.adapter.path().equals(pathOfPair)) onAddressChanged();

        if (freshPair == null && (isRenewalWanted || (remoteRecord != null && remoteRecord.token() != partner)))
            renew();
        LaneRecord peerRecord = remoteRecord;
        if (peerRecord == null) return true;
        if (freshPair != null
                && ((peerRecord.partner() == LaneRecord.NOBODY && (isLower() || isSelf()))
                        || peerRecord.partner() == token)) {
            LaneConnection old = peer.connection;
            if ((old != null && !peer.finishDraining()) || mayBeWrittenByOld()) return false;
            if (!QueuePairs.tryResolve(
                    resources.adapter, freshPair.path(), peerRecord.pair().gid(), () -> {})) return false;
            connect(freshPair, peerRecord);
        }
        LaneConnection connection = peer.connection;
        if (freshPair != null || connection == null || connection.isStopped() || peer.isUp) return true;
        LaneRecord answer = Objects.requireNonNull(remoteRecord);
        if (answer.partner() != token) return true;
        generation = Math.max(generation, answer.generation());
        if (isSelf()) peer.onUp(generation);
        else probe(connection);
        return peer.isUp;
    }

    /** A queue pair that is still being connected would wait at the old address for ever. A connected one breaks by itself. */
    private void onAddressChanged() {
        LaneConnection connection = peer.connection;
        if (freshPair == null && (connection == null || connection.isStopped() || peer.isUp)) return;
        if (freshPair != null) freshPair.close();
        freshPair = null;
        isRenewalWanted = true;
    }

    /**
     * Starts or polls the probe. The background loop polls, because the lane's user may be waiting in awaitConnected.
     */
    private void probe(LaneConnection connection) {
        if (!connection.hasPosted()) {
            isProbing = true;
            pollNanos = MIN_POLL_NANOS;
            connection.probe.start();
        }

        state.pollCompletions();
    }

    /** Any thread may call this, under the lane's lock. */
    void onPathVerified() {
        dialFailure = null;
        isProbing = false;
        peer.onUp(generation);
        advanceSoon();
    }

    private boolean hasProbeFailed() {
        return freshPair == null && peer.connection != null && peer.connection.probe.hasFailed;
    }

    private void retryProbe() {
        if (hasProbeFailed()) rebuild();
    }

    /** The server of a one-sided lane has no key, so a server that is stopped holds up none of its successor's clients. */
    private boolean mayBeWrittenByOld() {
        if (state.isOneSided) return false;
        LaneConnection old = peer.connection;
        return old != null ? !old.isSettled() : resources.closedLanes.mayBeWritten(state.number, peer.node);
    }

    /** The new record is published at once, because it makes the other end stop writing through its old queue pair. */
    private void renew() {
        peer.disconnect("That node has restarted, or is rebuilding the lane.");
        isRenewalWanted = false;
        onControlCall();
        RcQueuePair pair = makePair();
        generation = Math.max(generation, peer.generation + 1);
        announce(pair);
    }

    private void connect(RcQueuePair pair, LaneRecord peerRecord) {
        if (peer.connection != null) peer.connection.pair.close();
        var connection = new LaneConnection(peer, state, pair, peerRecord);
        peer.connection = connection;
        freshPair = null;
        generation = Math.max(generation, peerRecord.generation());
        partner = peerRecord.token();
        onControlCall();
        pair.connect(peerRecord.pair());
        if (liveness != null && peerRecord.liveness() != null) liveness.pair.connect(peerRecord.liveness());
        else closeLiveness();
        connection.repostReceives();
        if (resources.sockets != null) findSocket(resources.sockets, connection, peerRecord);
        publish();
    }

    /** The lower node expects the connection before it publishes its partner, and so before the higher one dials. */
    private void findSocket(LaneSockets sockets, LaneConnection connection, LaneRecord peerRecord) {
        // The handle is safe without the lane's lock, and closes the socket if the queue pair has stopped.
        Consumer<ByteStream> attach = InternalAccess.handle(connection.pair)::attach;
        if (isSelf()) attach.accept(new LoopbackStream());
        else if (isLower()) sockets.expect(token, attach);
        else
            sockets.dial(
                    token,
                    peerRecord,
                    attach,
                    failure -> resources
                            .background()
                            .execute(() -> state.runInBackground(() -> onDialFailed(connection, failure))));
    }

    private void onDialFailed(LaneConnection connection, RdmaException failure) {
        if (!connection.equals(peer.connection) || connection.isStopped()) return;
        dialFailure = failure;
        connection.probe.fail(failure.getMessage());
    }

    private void forgetSocket() {
        if (resources.sockets != null) resources.sockets.forget(token);
    }

    /** Returns why the lane cannot connect to this node, or null if waiting may still help. */
    @Nullable
    RdmaException refusal() {
        RdmaException nodeFailure = resources.failure;
        return nodeFailure != null
                ? nodeFailure
                : rejection != null && !Membership.isStale(rejection) ? rejection : localFailure;
    }

    /** Says why the lane is not connected yet, as the rest of a sentence that begins "The nodes [1, 2]". */
    String describeDelay() {
        LaneConnection old = peer.connection;
        if (rejection != null) return "have records that do not match. " + rejection.getMessage();
        if (remoteRecord == null && state.isOneSided)
            return "are missing, have not started serving, or answer their limit of lanes. Start them, or allow longer.";
        if (remoteRecord == null)
            return "are missing, or have not opened lane %d to this node. Start them, or allow longer."
                    .formatted(state.remoteLane);
        if (freshPair == null && old != null && old.isStopped() && !old.probe.hasFailed)
            return "are cut off. Call rebuild. " + peer.cause;
        if (freshPair != null && mayBeWrittenByOld())
            return "have a process that could still write here, and has neither confirmed nor died. Resume it, or kill it.";
        if (dialFailure != null) return "opened the lane, but take no TCP connection. " + dialFailure.getMessage();
        if (isProbing)
            return "opened the lane, but a probe of full size got no answer in one direction or both. Check that they run; `verbena doctor` tests the network. The lane connects by itself once the path works.";
        if (state.isOneSided)
            return "have not answered. Check that they and the control plane run, and that no stopped process had this node's id.";
        return "have not answered. Check that they and the control plane run.";
    }

    void leave() {
        forgetSocket();
        pollTimer.stop();
        probeRetryTimer.stop();
        if (watcher != null) watcher.close();
        if (!isSelf()) resources.membership.claim().withdraw(recordName());
    }

    void closePairs() {
        closeLiveness();
        if (freshPair != null) freshPair.close();
        if (peer.connection != null) peer.connection.pair.close();
    }
}
