package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.soft.QueuePairSettings;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.AccessFlags;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/**
 * The sending half of an RC queue pair. A request either goes through the ring, and is done when the responder has
 * consumed it, or goes by {@link OneSidedFastPath}, and is done at once. Requests complete in order in both cases.
 */
final class ReliableRequester extends Requester {
    /** A peer's threads must be scheduled before they can respond, which a NIC's timeout does not allow for. */
    private static final long MIN_TIMEOUT_NANOS = 32_000_000;

    private static final long MIN_RNR_TIMEOUT_NANOS = 10 * ChannelFile.HEARTBEAT_NANOS;

    // The mark of an issued request is the ring position that the responder must reach, or one of these two values.
    private static final long DONE_DIRECTLY = 0;
    private static final long FETCHING = Long.MAX_VALUE >> 1;

    private final StallTimer timer = new StallTimer();

    private @Nullable Connection connection;
    // These two are also in the connection. Copies here save the fast path two dependent loads.
    private @Nullable RingWriter ring;
    private @Nullable DoorbellRequest peerDoorbell;

    private volatile boolean peerHasDied;
    private @Nullable Status localFailure;
    private boolean retriesRnrForever;
    /** Whether the next request is a WRITE with immediate whose data has already been written directly. */
    private boolean isPlaced;

    private long bytesFetched;
    // The sequence number of the next request to issue. Each of the other three is one past the last issued request of
    // a kind: signalled or awaiting data; not to be overtaken by direct access; a READ or an atomic.
    private long next;
    private long afterLastAwaited;
    private long afterLastPlacement;
    private long afterLastFetch;

    private record Connection(
            OutboundChannel outbound, RingReader responses, DoorbellRequest doorbell, OneSidedFastPath direct) {}

    ReliableRequester(ShmDevice device, ShmQueuePair pair, ShmWorker worker) {
        super(device, pair, worker);
    }

    @Override
    void start() {
        QueuePairAttributes attributes = pair.settings().attributes();
        Gid peer = attributes.route().destinationGid().orElseThrow();
        var offer = new ChannelOffer(
                pair.type, pair.number(), attributes.destinationQueuePair(), attributes.sendPsn(), doorbellId);
        OutboundChannel outbound = OutboundChannel.open(device.links, peer, offer, this);
        if (outbound == null) return;
        ChannelFile channel = outbound.channel;
        ring = outbound.requests;
        peerDoorbell = outbound.responderDoorbell;
        connection = new Connection(
                outbound,
                channel.responseReader(),
                channel.requesterDoorbell(outbound.link),
                new OneSidedFastPath(sends, outbound));
    }

    @Override
    void onModified(QueuePairState from, QueuePairState to) {
        super.onModified(from, to);
        if (connection == null) return;
        int rnrRetries = pair.settings().attributes().rnrRetryCount();
        connection.outbound.channel.setRnrRetries(rnrRetries);
        connection.outbound.channel.setWantsHeartbeat(
                pair.settings().attributes().timeout() != 0);
        retriesRnrForever = rnrRetries == QueuePairSettings.RNR_RETRY_FOREVER;
    }

    @Override
    void stop() {
        if (connection != null) connection.outbound.close();
        connection = null;
        ring = null;
        peerDoorbell = null;
        localFailure = null;
        peerHasDied = false;
        isPlaced = false;
        bytesFetched = 0;
        next = sends.end();
        timer.stop();
    }

    @Nullable
    ChannelFile channel() {
        return connection == null ? null : connection.outbound.channel;
    }

    /** Called when the receiving half has seen the peer die, just before that half fails the queue pair. */
    void onPeerDeath() {
        peerHasDied = true;
    }

    @Override
    long onPosted() {
        Connection current = connection;
        if (current == null || pair.state() == QueuePairState.ERROR) progress(0);
        else issue(current);
        if (!sends.isEmpty()) worker.activate(this);
        return next;
    }

    /** The fast path for a SEND of one record, from checked memory, when no request waits to be issued. */
    boolean trySendFast(long tag, int operation, int flags, long address, long length, int immediate) {
        RingWriter ring = this.ring;
        DoorbellRequest doorbell = peerDoorbell;
        SoftSendQueue queue = sends;
        long sequence = next;
        if (ring == null || doorbell == null || sequence != queue.end() || length > RingLayout.MAX_PAYLOAD)
            return false;
        int recordFlags =
                RingLayout.FIRST | RingLayout.LAST | ((flags & WorkRequest.SOLICITED) != 0 ? RingLayout.SOLICITED : 0);
        long record = ring.reserve(recordFlags, (int) length);
        if (record == 0) return false;
        RawMemory.copy(address, record + RingLayout.payloadOffset(recordFlags), length);
        queue.addStarted(tag, flags, ring.commit(operation, recordFlags, (int) length, immediate, length));
        next = afterLastPlacement = sequence + 1;
        if ((flags & WorkRequest.SIGNALED) != 0) afterLastAwaited = sequence + 1;
        doorbell.notifyPeer();
        worker.activate(this);
        return true;
    }

    /** Returns null unless the pair is connected. The result is valid until the caller releases the worker's lock. */
    @Nullable
    OneSidedFastPath oneSidedFastPath() {
        Connection current = connection;
        return current == null ? null : current.direct;
    }

    /** The fast path for a direct WRITE, READ or atomic, with checked memory, when no request is outstanding. */
    boolean tryAccessFast(
            long tag,
            int operation,
            int flags,
            long address,
            long length,
            long remoteAddress,
            int key,
            long operand,
            long expected) {
        Connection current = connection;
        if (current == null || !sends.isEmpty() || WorkOpcodes.hasImmediate(operation)) return false;
        if (length > OneSidedFastPath.STEP_BYTES) return false;
        OneSidedFastPath direct = current.direct;
        long mappedAddress = direct.locate(operation, remoteAddress, key, length);
        if (mappedAddress == 0 || !direct.execute(operation, address, mappedAddress, key, length, operand, expected))
            return false;
        sends.completeUnqueued(tag, flags);
        return true;
    }

    @Override
    int progress(int budget) {
        Connection current = connection;
        if (pair.state() == QueuePairState.ERROR) return flush();
        if (current == null) return failUnreachable();
        current.outbound.responderDoorbell.recheck();
        int work = 0;
        // Reading acknowledgements takes their cache line from the responder, so read them only when they are needed.
        if (!sends.isEmpty() && (awaitsResponse() || current.outbound.isEnded())) {
            work = pollResponder(current);
            if (connection != null && next < sends.end()) work += issue(current);
        }
        if (sends.oldest() == next && !current.outbound.isMidMessage() && !current.direct.isMidCopy()) onDrained();
        return work;
    }

    private boolean awaitsResponse() {
        return sends.oldest() < afterLastAwaited || next < sends.end() || pair.state() == QueuePairState.SQD;
    }

    private int failUnreachable() {
        if (pair.state() == QueuePairState.SQD) onDrained();
        return sends.isEmpty() || pair.state() == QueuePairState.SQD ? 0 : fail(Status.RETRY_EXC_ERR);
    }

    /** Issues requests until one has to wait. Returns the work done. */
    private int issue(Connection current) {
        OutboundChannel outbound = current.outbound;
        long nextBefore = next;
        long positionBefore = outbound.requests.position();
        long copyLimit = current.direct.bytesCopied() + OneSidedFastPath.STEP_BYTES;
        while (next < sends.end()
                && localFailure == null
                && current.direct.bytesCopied() < copyLimit
                && mayBegin(current)
                && issueNext(current)) {
            if (sends.get(next).has(WorkRequest.SIGNALED)) afterLastAwaited = next + 1;
            boolean isComplete = sends.oldest() == next && sends.mark(next) == DONE_DIRECTLY;
            next++;
            if (isComplete) sends.completeOldest();
        }
        if (localFailure != null && sends.oldest() == next) return fail(localFailure);
        boolean hasReachedCopyLimit = current.direct.bytesCopied() >= copyLimit;
        if (hasReachedCopyLimit) worker.lock.yieldOnUnlock();
        return (int) (next - nextBefore)
                + (hasReachedCopyLimit || outbound.requests.position() != positionBefore ? 1 : 0);
    }

    private boolean mayBegin(Connection current) {
        return pair.state() == QueuePairState.RTS
                || current.outbound.isMidMessage()
                || isPlaced
                || current.direct.isMidCopy();
    }

    private boolean issueNext(Connection current) {
        OutboundChannel outbound = current.outbound;
        WorkRequest request = sends.get(next);
        if (request.has(WorkRequest.FENCE) && sends.oldest() < afterLastFetch) return false;
        if (WorkOpcodes.isLocal(request.operation)) {
            if (!pair.tryExecuteLocal(request)) localFailure = Status.MW_BIND_ERR;
            sends.setMark(next, DONE_DIRECTLY);
            return localFailure == null;
        }
        long mappedAddress = WorkOpcodes.isSend(request.operation) || isPlaced || outbound.isMidMessage()
                ? 0
                : current.direct.locate(
                        request.operation, request.remoteAddress, request.remoteKey, request.pieces.totalBytes());
        if (mappedAddress != 0 && sends.oldest() < afterLastPlacement) return false;
        if (mappedAddress != 0 && current.direct.execute(next, mappedAddress)) {
            if (current.direct.isMidCopy()) return false;
            isPlaced = WorkOpcodes.hasImmediate(request.operation);
            sends.setMark(next, DONE_DIRECTLY);
            if (!isPlaced) return true;
        }
        current.direct.abandonCopy();
        SoftRegion referenced = referenceableRegion(request, outbound.link);
        int outcome = referenced != null
                ? outbound.writeByReference(request, referenced)
                : outbound.write(sends, next, isPlaced ? RingLayout.PLACED : 0);
        if (outcome == OutboundChannel.BAD_LOCAL_KEY) localFailure = Status.LOC_PROT_ERR;
        if (outcome != OutboundChannel.WRITTEN) return false;
        sends.setMark(next, WorkOpcodes.isReadOrAtomic(request.operation) ? FETCHING : outbound.requests.position());
        // An immediate touches no memory, so direct requests may overtake it unless it can run out of RNR retries.
        if (!isPlaced || !retriesRnrForever) afterLastPlacement = next + 1;
        if (WorkOpcodes.isReadOrAtomic(request.operation)) afterLastFetch = afterLastAwaited = next + 1;
        isPlaced = false;
        return true;
    }

    /**
     * Returns the region of a SEND that should go by reference, which saves a copy, or null. A SEND that fits one
     * record is better copied: its buffer has probably just been written and will be again, so its cache lines should
     * stay here.
     */
    private @Nullable SoftRegion referenceableRegion(WorkRequest request, PeerLink link) {
        if (!WorkOpcodes.isSend(request.operation) || request.pieces.totalBytes() <= RingLayout.MAX_PAYLOAD)
            return null;
        SoftRegion region = sends.singleRegionOf(request, AccessFlags.REMOTE_READ);
        return region != null && link.mappedByPeer.covers(region, device.directory) ? region : null;
    }

    /** Completes acknowledged requests, and fails the others if the responder has ended. Returns the work done. */
    private int pollResponder(Connection current) {
        // Read the end states before the acknowledgements, so that everything acknowledged before the end succeeds.
        boolean isDead = current.outbound.link.isDead();
        long responderState = current.outbound.channel.responderState();
        long oldestBefore = sends.oldest();
        long fetchedBefore = current.responses.position();
        Status failure = completeAcknowledged(current);
        int work = (int) (sends.oldest() - oldestBefore) + (current.responses.position() == fetchedBefore ? 0 : 1);
        boolean isHeldBack = sends.oldest() == next && !mayBegin(current);
        if (failure == null && !sends.isEmpty() && !isHeldBack) {
            if (ChannelFile.isFinal(responderState)) failure = ChannelFile.failureOf(responderState);
            else if (isDead) failure = Status.RETRY_EXC_ERR;
        }
        return failure == null ? work : work + fail(failure);
    }

    /** Returns the status with which the oldest request has failed, or null if it has not failed. */
    private @Nullable Status completeAcknowledged(Connection current) {
        RingWriter requests = current.outbound.requests;
        if (!requests.refreshConsumed()) return sends.isEmpty() ? null : Status.BAD_RESP_ERR;
        while (true) {
            sends.completeUpToMark(requests.consumed(), next);
            if (sends.oldest() == next || sends.mark(sends.oldest()) != FETCHING) return null;
            Status outcome = fetch(current, sends.get(sends.oldest()));
            if (outcome != Status.SUCCESS) return outcome;
            sends.completeOldest();
        }
    }

    /** Takes the response data that has arrived for a READ or an atomic. Returns null while more data is to come. */
    private @Nullable Status fetch(Connection current, WorkRequest request) {
        RingReader responses = current.responses;
        while (responses.peek()) {
            int length = responses.payloadLength();
            long missing = request.pieces.totalBytes() - bytesFetched - length;
            if (!responses.fits() || missing < 0 || (length == 0 && missing > 0)) return Status.BAD_RESP_ERR;
            if (!sends.scatter(request, bytesFetched, RawMemory.all(), responses.payloadAddress(), length)) {
                return Status.LOC_PROT_ERR;
            }
            responses.advance();
            responses.publish();
            bytesFetched = missing == 0 ? 0 : bytesFetched + length;
            current.outbound.responderDoorbell.notifyPeer();
            if (missing == 0) return Status.SUCCESS;
        }
        return null;
    }

    private int fail(Status status) {
        pair.enterError(null);
        stop(); // Stop first, so that the responder has been told before the user learns of the failure.
        sends.failOldest(status);
        return 1 + sends.flush();
    }

    private int flush() {
        Status failure = null;
        if (connection != null) {
            long responderState = connection.outbound.channel.responderState();
            failure = completeAcknowledged(connection);
            boolean wasRefused = ChannelFile.isFinal(responderState)
                    && ChannelFile.failureOf(responderState) != Status.RETRY_EXC_ERR;
            if (failure == null && wasRefused) failure = ChannelFile.failureOf(responderState);
        }
        if (failure == null && peerHasDied) failure = Status.RETRY_EXC_ERR;
        if (failure != null && !sends.isEmpty()) return fail(failure);
        stop();
        return sends.flush();
    }

    @Override
    void armDoorbell() {
        if (connection != null && !sends.isEmpty() && awaitsResponse()) connection.doorbell.arm(doorbellId);
    }

    @Override
    void afterFence() {
        if (connection != null) connection.outbound.responderDoorbell.recheckAfterFence();
    }

    @Override
    long runTimers(long now) {
        Connection current = connection;
        if (current != null && !sends.isEmpty() && pollResponder(current) > 0) return 0;
        if (current == null
                || (sends.oldest() == next && !current.outbound.isMidMessage() && !isPlaced && !hasUnissuedRequest())) {
            timer.stop();
            return WorkerService.NEVER;
        }
        QueuePairSettings settings = pair.settings();
        long heartbeat = current.outbound.channel.rnrHeartbeat();
        long progress = current.outbound.requests.consumed()
                + current.responses.position()
                + current.direct.bytesCopied()
                + heartbeat;
        long period = Math.max(settings.timeoutNanos(), heartbeat == 0 ? MIN_TIMEOUT_NANOS : MIN_RNR_TIMEOUT_NANOS);
        long delay = timer.check(now, progress, period, settings.attributes().retryCount() + 1);
        if (delay == 0) fail(Status.RETRY_EXC_ERR);
        return delay;
    }

    /** With no request outstanding, this is true only during a long direct copy or if the responder lies. */
    private boolean hasUnissuedRequest() {
        return next < sends.end() && pair.state() == QueuePairState.RTS;
    }
}
