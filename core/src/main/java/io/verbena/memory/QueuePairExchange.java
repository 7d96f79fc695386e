package io.verbena.memory;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RcQueuePair;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Connects a link's queue pair with the other node's, by way of their records, and replaces it. On the agent, under the
 * lane's lock.
 *
 * <p>Each end publishes a token for its queue pair, and the token of the one that it is connected to. The lower node
 * connects a fresh pair to a free one, and the higher only to one that names it: if both took free ones, each could
 * chase the other's last for ever. The link works when each names the other. An end that finds its partner replaced makes a fresh pair too. That one rule covers a rebuild from either end or both, and a restart.
 */
final class QueuePairExchange {
    private static final long FIRST_LOOK_NANOS = 200_000;
    private static final long LAST_LOOK_NANOS = MILLISECONDS.toNanos(100);
    private static final long RETRY_NANOS = SECONDS.toNanos(1);

    private final LaneState works;
    private final RemoteNodeState link;
    private final NodeResources home;
    private final EventLoop.Timer look;
    private @Nullable RecordWatcher watch;

    /** The pair that the record is about, until it is connected. */
    private @Nullable RcQueuePair fresh;

    private @Nullable LaneRecord own;
    private @Nullable LaneRecord theirs;
    private @Nullable RdmaException objection;

    /** Why this end could not make or connect a pair, when it last tried. It tries again by itself. */
    private @Nullable RdmaException trouble;

    private long generation = 1;
    private long lookNanos = FIRST_LOOK_NANOS;
    private boolean isRenewalWanted;

    QueuePairExchange(LaneState works, RemoteNodeState link) {
        this.works = works;
        this.link = link;
        this.home = works.home;
        this.look = home.agent().loop.newTimer(this::tend);
    }

    /** On the user's thread, so that a shortage is thrown there. */
    void prepare() {
        fresh = works.newPair();
    }

    void begin() {
        announce(Objects.requireNonNull(fresh));
        if (!isSelf())
            watch = new RecordWatcher(
                    home.member,
                    link.node,
                    LaneRecord.nameOf(works.remoteLane, home.member.id()),
                    record -> works.visit(() -> onRecord(record)));
        advance();
    }

    private boolean isSelf() {
        return link.node == home.member.id();
    }

    private void announce(RcQueuePair pair) {
        long token = home.contextState.platform.random().nextLong(1, Long.MAX_VALUE);
        publish(token, LaneRecord.NOBODY, pair.address());
    }

    private void publish(long token, long partner, QueuePairAddress address) {
        own = new LaneRecord(
                home.fabricDigest,
                works.remoteLane,
                generation,
                token,
                partner,
                address,
                home.region.remote(),
                home.options.baseOffset());
        if (isSelf()) theirs = own;
        else home.member.publish(LaneRecord.nameOf(works.number, link.node), own.terms());
    }

    private void onRecord(byte[] bytes) {
        try {
            theirs = checked(LaneRecord.of(home.member.decode(link.node, bytes)));
            objection = null;
        } catch (RdmaException | IllegalArgumentException failure) {
            theirs = null;
            objection = Membership.objectionTo(link.node, failure);
        }
        advance();
    }

    private LaneRecord checked(LaneRecord record) {
        if (record.pair().linkLayer() != home.linkLayer)
            throw new Membership.Mismatch(link.node, "link layer", record.pair().linkLayer(), home.linkLayer, false);
        if (!record.fabric().equals(home.fabricDigest))
            throw new Membership.Mismatch(link.node, "fabric", record.fabric(), home.fabricDigest, false);
        if (record.remoteLane() != works.number)
            throw new Membership.Mismatch(
                    link.node,
                    "lane " + works.remoteLane + "'s partner",
                    "lane " + record.remoteLane(),
                    "lane " + works.number,
                    false);
        return record;
    }

    /** Any thread may call it. */
    void tendSoon() {
        home.agent().execute(this::tend);
    }

    private void tend() {
        works.visit(this::advance);
    }

    /** Replaces the connection if it is broken, and is not being replaced. */
    void rebuild() {
        LaneConnection connection = link.connection;
        isRenewalWanted = fresh == null && (connection == null || connection.isStopped());

        advance();
    }

    /** Takes whichever steps are due. */
    void advance() {
        RdmaException expulsion = home.expulsion;
        if (expulsion != null) link.breakDown(expulsion.getMessage());
        boolean isWaiting = false;
        trouble = null;
        try {
            if (expulsion == null && own != null && objection == null && !works.isStopped) isWaiting = !pair();
        } catch (RdmaException | IllegalArgumentException failure) {
            trouble = failure instanceof RdmaException known ? known : Membership.objectionTo(link.node, failure);
            link.breakDown(trouble.getMessage());
            isRenewalWanted = true;
        }
        if (!link.finishDraining() || isWaiting) {
            look.start(lookNanos);
            lookNanos = Math.min(2 * lookNanos, LAST_LOOK_NANOS);
        } else {
            lookNanos = FIRST_LOOK_NANOS;
            if (trouble != null) look.start(RETRY_NANOS);
        }
    }

    /** Returns false if it waits for the old connection to come to rest. */
    private boolean pair() {

        if (fresh == null && (isRenewalWanted || (theirs != null && theirs.token() != own().partner()))) renew();
        LaneRecord peer = theirs;
        if (peer == null) return true;
        if (fresh != null
                && ((peer.partner() == LaneRecord.NOBODY && home.member.id() <= link.node)
                        || peer.partner() == own().token())) {
            LaneConnection old = link.connection;
            if ((old != null && !link.finishDraining()) || mayBeWrittenByOld()) return false;
            connect(fresh, peer);
        }
        LaneRecord answer = Objects.requireNonNull(theirs);
        LaneConnection connection = link.connection;
        if (fresh == null
                && answer.partner() == own().token()
                && connection != null
                && !connection.isStopped()
                && !link.isUp) {
            generation = Math.max(generation, answer.generation());
            link.onUp(generation);
        }
        return true;
    }

    /** An immediate proves that the other end is connected, and may well come before its record. */
    void onHeard() {
        link.onUp(generation);
        tendSoon();
    }

    private boolean mayBeWrittenByOld() {
        LaneConnection old = link.connection;
        return old != null ? !old.isSettled() : home.remains.mayBeWritten(works.number, link.node);
    }

    private LaneRecord own() {
        return Objects.requireNonNull(own);
    }

    /** The record goes out at once, because it is what stops the other end's old writer. */
    private void renew() {
        link.breakDown("That node has restarted, or is rebuilding the lane.");
        isRenewalWanted = false;
        fresh = works.newPair();
        generation = Math.max(generation, link.generation + 1);
        announce(fresh);
    }

    private void connect(RcQueuePair pair, LaneRecord peer) {
        if (link.connection != null) link.connection.pair.close();
        var connection = new LaneConnection(link, works, pair, peer);
        link.connection = connection;
        fresh = null;
        generation = Math.max(generation, peer.generation());
        own = new LaneRecord(
                own().fabric(),
                own().remoteLane(),
                generation,
                own().token(),
                peer.token(),
                own().pair(),
                own().region(),
                own().baseOffset());
        pair.connect(peer.pair());
        connection.repay();
        publish(own().token(), peer.token(), own().pair());
    }

    /** Why waiting will not make the link work, if it will not. */
    @Nullable
    RdmaException refusal() {
        RdmaException expulsion = home.expulsion;
        return expulsion != null
                ? expulsion
                : objection != null && !Membership.isStale(objection) ? objection : trouble;
    }

    /** What the link waits for, to follow "the nodes [1, 2]". */
    String obstacle() {
        LaneConnection old = link.connection;
        if (objection != null) return "have records that do not match. " + objection.getMessage();
        if (theirs == null)
            return "are missing, or have not opened lane %d to this node. Start them, or allow longer."
                    .formatted(works.remoteLane);
        if (fresh == null && old != null && old.isStopped()) return "are cut off. Call rebuild. " + link.cause();
        if (fresh != null && mayBeWrittenByOld())
            return "have a process that could still write here, and has neither confirmed nor died. Resume it, or kill it.";
        return "have not answered. Check that they and the control plane run.";
    }

    /** On the agent. */
    void leave() {
        look.stop();
        if (watch != null) watch.close();
        if (!isSelf()) home.member.claim().withdraw(LaneRecord.nameOf(works.number, link.node));
    }

    void closePairs() {
        if (fresh != null) fresh.close();
        if (link.connection != null) link.connection.pair.close();
    }
}
