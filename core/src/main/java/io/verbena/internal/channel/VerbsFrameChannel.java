package io.verbena.internal.channel;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.provider.spi.ByteStream;
import io.verbena.provider.spi.SharedAreas;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@link FrameChannel} on an RC queue pair: a frame is one SEND, and its tag is the immediate. It receives into the
 * device's shared receive queue if its options name that, and otherwise into {@link #leaseBuffers blocks of its own}.
 */
public final class VerbsFrameChannel extends VerbsFrameSender {
    static final Listener NOBODY = (_, _, _, _) -> {};

    /**
     * Beside a ring, the queue pair receives only the handshake's probe and doorbells. The other blocks hold the ring's
     * frames, so a protocol's window must leave at least this many of its receives spare.
     */
    private static final int RECEIVES_BESIDE_RING = 3;

    private final @Nullable SharedReceiveBuffers sharedReceives;
    private @Nullable PrivateReceiveBuffers privateReceives;
    private @Nullable HeldRingFrames heldRingFrames;
    private @Nullable LivenessProbe liveness;
    private EventLoop.@Nullable Timer livenessCheck;
    private IwarpConnector.@Nullable Attempt attempt;
    private Listener listener = NOBODY;
    /** The areas are taken when the peer's probe comes, because a peer that writes and closes at once unmaps them. */
    private @Nullable SharedAreas areas;

    private boolean hasReceived;
    private int mtu;
    private boolean isOwnPeer;
    private boolean hasHeard;
    private boolean isClosed;

    /**
     * Throws {@link RdmaException} if the device has no queue pair to give.
     *
     * @param signalInterval at least one in this many requests is reported
     */
    public VerbsFrameChannel(DeviceQueues queues, QueuePairOptions options, int signalInterval) {
        super(queues, options, signalInterval);
        this.sharedReceives = options.sharedReceiveQueue().isPresent() ? queues.sharedReceives() : null;
    }

    /**
     * Gives the channel buffers of its own, from the pool. Its peer may then only send frames and pings.
     *
     * @param mayUseRing whether the protocol will call {@link #forFrames}
     * @throws RdmaException if the pool has too little room. Close the channel then
     */
    public void leaseBuffers(int blockBytes, boolean mayUseRing) {
        leaseScratch();
        queues.onControlCall();
        pair.modify(
                QueuePairState.INIT,
                QueuePairAttributes.builder()
                        .port(pair.path().port().number())
                        .partitionKeyIndex(pair.options().partitionKeyIndex())
                        .access(iwarp == null ? Access.REMOTE_WRITE : Access.REMOTE_READ)
                        .build());
        leaseReceives(blockBytes, mayUseRing);
    }

    /** Like {@link #leaseBuffers}, for a channel that would use a shared receive queue if its device had them. */
    public void leaseBuffersInPlaceOfShared(int blockBytes) {
        pair.initialize();
        leaseReceives(blockBytes, false);
    }

    private void leaseReceives(int blockBytes, boolean mayUseRing) {
        var blocks = new ReceiveBlocks(queues.contextState.arrivals, adapter(), sizes().receiveDepth(), blockBytes);
        if (mayUseRing && adapter().sharesMemoryWithPeers())
            heldRingFrames = new HeldRingFrames(blocks, RECEIVES_BESIDE_RING);
        privateReceives =
                new PrivateReceiveBuffers(this, blocks, heldRingFrames == null ? blocks.count() : RECEIVES_BESIDE_RING);
        blocks.leaseAll();
        privateReceives.postAll();
    }

    /** Adds a {@link LivenessProbe}, and returns its address. Throws {@link RdmaException} if the device has no room. */
    public QueuePairAddress openLivenessProbe() {
        RcQueuePair own = queues.open(
                LivenessProbe.optionsBeside(pair.options()),
                adapter().domain::newRcQueuePair,
                completion -> Objects.requireNonNull(liveness).onCompletion(completion));
        liveness = new LivenessProbe(own, queues.scratch(), queues.contextState.peerTimeout);
        return own.address();
    }

    /** Does nothing if the channel has no probe. Throws as {@link #connect} does. */
    public void connectLivenessProbe(byte[] peerAddress) {
        if (liveness != null) liveness.pair.connect(QueuePairAddress.fromBytes(peerAddress));
    }

    /** Call this once both ends have connected. A probe that only the peer needs stays passive. */
    public void startLivenessProbe() {
        if (iwarp != null) iwarp.checkLiveness();
        LivenessProbe probe = liveness;
        if (probe == null || !LivenessProbe.isNeededOn(adapter())) return;
        livenessCheck = queues.loop.newTimer(() -> checkLiveness(probe));
        livenessCheck.start(probe.periodNanos);
    }

    private void checkLiveness(LivenessProbe probe) {
        if (!isUp) return;
        if (probe.check(queues.loop.now())) {
            Objects.requireNonNull(livenessCheck).start(probe.periodNanos);
        } else {
            queues.onControlCall();
            stop();
            fail(LivenessProbe.SILENT);
        }
    }

    public QueuePairAddress address() {
        return pair.address();
    }

    /** Returns false if the port's address has changed since the channel was made. */
    public boolean isOnPresentPath() {
        return pair.path().equals(adapter().path());
    }

    /** Throws {@link RdmaException}, or for a wrong address {@link IllegalArgumentException}. */
    public void connect(QueuePairAddress peer) {
        connectBy(own -> own.connect(peer));
        QueuePairAddress own = pair.address();
        mtu = own.mtu().min(peer.mtu()).bytes();
        isOwnPeer = own.number() == peer.number() && own.gid().equals(peer.gid());
    }

    /** Like {@link #connect}, at a listener on iWARP. Returns the invitation with which the caller has to {@link #dial}. */
    public byte[] awaitDial(QueuePairAddress peer) {
        return beginAttempt(peer).invite();
    }

    /** Like {@link #connect}, at a caller on iWARP. The channel sends its probe by itself, once it can. */
    public void dial(QueuePairAddress peer, byte[] invitation) {
        beginAttempt(peer).dial(peer.gid(), invitation);
    }

    private IwarpConnector.Attempt beginAttempt(QueuePairAddress peer) {
        IwarpConnector.Attempt begun = queues.connector().new Attempt(this, Objects.requireNonNull(iwarp));
        attempt = begun;
        mtu = pair.address().mtu().min(peer.mtu()).bytes();
        connectBy(_ -> {});
        return begun;
    }

    /** Like {@link #connect}, for a channel on {@code tcp}, which takes over the connection. */
    public void connectOver(ByteStream connection) {
        connectBy(own -> QueuePairs.connectOver(own, connection));
    }

    /** Like {@link #connect}, for a protocol that sets the queue pair's attributes in its own way. */
    public void connectBy(Consumer<RcQueuePair> transitions) {
        transitions.accept(pair);
        queues.markConnected(pair);
        isUp = true;
    }

    /** Sends a frame that fills a packet, because some paths drop only those. Its token is 0. */
    public void sendProbe() {
        sendZeros(queues.adapter.fit(mtu, Limit.MESSAGE_BYTES));
    }

    /**
     * Returns the channel that carries the connection's frames from now on: a ring if the two ends share memory, and
     * otherwise this one. Each end calls this once the other's probe has come, and before it sends a frame.
     *
     * @param ringBytes the ring's capacity, a power of two on which the ends agree
     */
    public FrameChannel forFrames(int ringBytes) {
        takeAreas();
        SharedAreas taken = areas;
        areas = null;
        return taken == null ? this : new RingFrameChannel(this, taken, ringBytes, heldRingFrames);
    }

    private void takeAreas() {
        if (areas == null && !isOwnPeer) areas = InternalAccess.handle(pair).sharedAreas();
        hasReceived = true;
    }

    @Override
    public Listener listener() {
        return listener;
    }

    @Override
    public void setListener(Listener next) {
        listener = next;
    }

    @Override
    void onCompletion(Completion completion) {
        if (!completion.isSuccess()) {
            onFailure(completion);
            return;
        }
        hasHeard = true;
        if (!hasReceived && completion.isReceive()) takeAreas();
        long id = completion.id();
        SharedReceiveBuffers shared = sharedReceives;
        if (!completion.isReceive() && iwarp != null) {
            iwarp.onReadEnded(listener);
        } else if (!completion.isReceive()) {
            int token = onRequestEnded(id);
            listener.onCompleted(token);
        } else if (completion.hasInvalidatedKey()) {
            if (privateReceives != null) privateReceives.deliver(completion, NOBODY);
        } else if (shared != null) {
            // A WRITE with an immediate takes a receive too, but leaves it as it was.
            int length = completion.opcode() == Opcode.RECEIVE ? (int) completion.length() : 0;
            listener.onFrame(shared.memoryOf(id), SharedReceiveBuffers.offsetOf(id), length, completion.immediate());
        } else if (privateReceives != null) {
            privateReceives.deliver(completion, listener);
        }
    }

    private void onFailure(Completion completion) {
        boolean isReceive = completion.isReceive();
        fail(
                completion.status() == Status.WR_FLUSH_ERR
                        ? "The peer has died, or has dropped the connection."
                        : completion.explanation());
        // Receives end in order, so a failed one shows that no frame is left behind it in the completion queue.
        if (isReceive) listener.onLastFrameDelivered();
    }

    @Override
    void fail(String reason) {
        if (!isUp) return;
        isUp = false;
        listener.onBroken(reason);
    }

    @Override
    public boolean takeHeard() {
        boolean heard = hasHeard;
        hasHeard = false;
        return heard;
    }

    @Override
    public HeldFrame holdFrame() {
        return Objects.requireNonNull(privateReceives).holdCurrent();
    }

    @Override
    public void deliverArrived() {
        queues.pollUntilDrained();
    }

    @Override
    public void stop() {
        if (!isClosed) QueuePairs.stop(pair);
    }

    @Override
    public void close(Runnable then) {
        if (isClosed) {
            then.run();
            return;
        }
        isUp = false;
        listener = NOBODY;

        if (iwarp != null) iwarp.stopTimers();
        if (livenessCheck != null) livenessCheck.stop();
        if (liveness != null) queues.close(liveness.pair, () -> {});
        Runnable closePair = () -> queues.close(pair, () -> {
            if (privateReceives != null) privateReceives.close();
            if (heldRingFrames != null) heldRingFrames.close();
            if (areas != null) areas.release().run();
            areas = null;
            releaseSendMemory();
            then.run();
        });
        if (attempt != null) attempt.cancelThen(closePair);
        else closePair.run();
        isClosed = true; // This comes last, so that a close that an Error has cut short can be repeated.
    }
}
