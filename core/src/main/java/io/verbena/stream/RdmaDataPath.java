package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.Lease;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A stream on an RC queue pair, from the handshake that sets it up to its end. */
final class RdmaDataPath implements StreamDataPath {
    private static final int SCRATCH_BYTES = 512;
    private static final long STARVED_RETRY_NANOS = MILLISECONDS.toNanos(1);

    /** TCP's end can overtake what was sent by RDMA. Without a marker, the stream ends once nothing has come for this long. */
    private static final long GRACE_NANOS = MILLISECONDS.toNanos(250);

    final Adapter adapter;
    private final StreamEndpointState shared;
    private final StreamSocket owner;
    private final StreamQueues.Seat seat;
    private final StreamReceiver inbox;
    private final Block scratch;
    private final EventLoop.Timer grace;
    private final EventLoop.Timer starvation;
    private final boolean isBrpc;

    /** From {@link #connect} on. */
    private @Nullable StreamSender outbox;

    /** From {@link #start} on. */
    private @Nullable ControlSocket tether;

    private @Nullable String problem;
    private long messagesBeforeGrace;
    private boolean echoesProbe = true;
    private boolean isProbed;
    private boolean wantsRoom;
    private boolean hasInputEnded;
    private boolean hasOutputEnded;
    private boolean isClosing;
    private boolean isDisconnected;

    /** Has its receives posted. Throws {@link RdmaException} or {@link IllegalArgumentException} for want of resources. */
    RdmaDataPath(StreamEndpointState shared, StreamSocket owner, Adapter adapter, boolean isBrpc) {
        Block leased = shared.contextState.staging.tryLease(SCRATCH_BYTES);
        if (leased == null) throw poolIsFull();
        try {
            this.seat = shared.stations.take(adapter);
        } catch (RuntimeException | Error failure) {
            leased.release();
            throw failure;
        }
        this.shared = shared;
        this.owner = owner;
        this.adapter = adapter;
        this.isBrpc = isBrpc;
        this.scratch = leased;
        this.inbox = new StreamReceiver(seat, shared.contextState, shared.options, () -> outbox().onReceiveReposted());
        this.grace = shared.loop.newTimer(this::onGraceOver);
        this.starvation = shared.loop.newTimer(() -> owner.raise(StreamSocket.WRITABLE));
        try {
            seat.occupy(this::onCompletion);
            inbox.postAll();
        } catch (RuntimeException | Error failure) {
            disconnect(false);
            throw failure;
        }
    }

    private static RdmaException poolIsFull() {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "the pool has no room for what is to be sent; raise poolBytes (VERBENA_POOL_BYTES)");
    }

    private StreamSender outbox() {
        return Objects.requireNonNull(outbox);
    }

    QueuePairAddress address() {
        return seat.pair.address();
    }

    QueueGeometry geometry() {
        return new QueueGeometry(
                shared.options.blockBytes(),
                seat.pair.sizes().sendDepth(),
                seat.pair.sizes().receiveDepth());
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if the peer's terms will not do. */
    void connect(QueuePairAddress peer, QueueGeometry theirs) {
        String objection = theirs.objection();
        if (objection != null) throw new IllegalArgumentException(objection);
        outbox = new StreamSender(seat, shared.contextState, scratch, geometry(), theirs, owner.tally, isBrpc);
        if (isBrpc) BrpcHello.connect(seat.pair, peer);
        else seat.pair.connect(peer);
    }

    /** Sends a packet of full size, which the peer answers with one. */
    void probe() {
        echoesProbe = false;
        if (!outbox().probe()) throw poolIsFull();
    }

    boolean isProbed() {
        return isProbed;
    }

    /** Why the queue pair has failed, if it has. */
    @Nullable
    String problem() {
        return problem;
    }

    @Override
    public void start(Sockets.Channel line) {
        tether = new ControlSocket(line, isBrpc, shared);
        if (problem != null) conclude();
        else onLineReady();
    }

    @Override
    public boolean isPeerVerbena() {
        return !isBrpc;
    }

    private void onCompletion(Completion completion) {
        int request = (int) completion.id();
        if (!completion.isSuccess()) {
            onFailed(completion);
        } else if (completion.opcode() == Opcode.RECEIVE) {
            onMessage(request, (int) completion.length(), completion.immediate());
        } else if (completion.isReceive()) {
            owner.tally.unknownCompletions++;
            inbox.post(request);
        } else {
            if (outbox().onSent(request)) owner.raise(StreamSocket.WRITABLE);
            offerRoom();
            if (hasOutputEnded && outbox().isIdle()) onOutputDelivered();
        }
    }

    private void onMessage(int slot, int length, int immediate) {
        int flags = isBrpc ? 0 : immediate & ~StreamSender.CREDITS;
        if ((flags & StreamSender.PROBE) != 0) {
            inbox.post(slot);
            onProbe();
            return;
        }
        if (length == 0 || hasInputEnded) {
            inbox.post(slot);
        } else {
            inbox.add(slot, length);
            owner.tally.messagesReceived++;
            owner.raise(StreamSocket.READABLE);
        }
        if (immediate == 0) return;
        if (!outbox().credits.onReturned(immediate ^ flags)) fail("it returned more credits than it was owed");
        else if ((flags & StreamSender.END) != 0) onMarker();
        else offerRoom();
    }

    private void onProbe() {
        isProbed = true;
        owner.raise(0);
        try {
            if (echoesProbe && tether == null) probe();
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    private void onMarker() {
        hasInputEnded = true;
        owner.raise(StreamSocket.READABLE);
        if (hasPeerGone()) conclude();
    }

    private void offerRoom() {
        if (!wantsRoom || isDisconnected || !outbox().hasRoom()) return;
        wantsRoom = false;
        owner.raise(StreamSocket.WRITABLE);
    }

    /** Receives end in order, so only a failed one shows that no message is left behind in the completion queue. */
    private void onFailed(Completion completion) {
        if (problem == null)
            problem =
                    completion.status() == Status.WR_FLUSH_ERR ? "its queue pair has failed" : completion.explanation();
        if (completion.isReceive()) conclude();
        else beginGrace();
    }

    private void fail(String why) {
        problem = why;
        if (tether == null) owner.raise(0);
        else owner.lose(why);
    }

    @Override
    public void onLineReady() {
        if (isDisconnected || tether == null) return;
        ControlSocket.State state = tether.look();
        if (state == ControlSocket.State.MISUSED)
            owner.end(new ProtocolException("The brpc peer sent bytes by TCP while the stream was on RDMA."));
        else if (hasPeerGone() && isSettled()) conclude();
        else if (hasPeerGone() || (state != ControlSocket.State.OPEN && !hasInputEnded)) beginGrace();
    }

    /** Whether the peer may go now with no harm done: it lacks no bytes, and has ended its stream or this end is closing. */
    private boolean isSettled() {
        if (!isBrpc && mayHaveLostOutput()) return false;
        return hasInputEnded || (isClosing && outbox().hasPeerReceivedAll());
    }

    @Override
    public boolean mayHaveLostOutput() {
        if (tether == null || tether.hasPeerLeftWith(ControlSocket.CLOSED)) return false;
        return tether.hasPeerLeftWith(ControlSocket.DROPPED_INPUT) || !outbox().hasPeerReceivedAll();
    }

    @Override
    public boolean stopReceiving() {
        if (isDisconnected) return hasInputEnded;
        // The device acknowledges by itself, so it must stop before the completions can show all that it has taken.
        QueuePairs.stop(seat.pair);
        seat.catchUp();
        return hasInputEnded;
    }

    /** A brpc peer that has ended its TCP may still be reading. */
    private boolean hasPeerGone() {
        return tether != null
                && (tether.state() == ControlSocket.State.RESET
                        || (tether.state() == ControlSocket.State.ENDED && !isBrpc));
    }

    private void beginGrace() {
        messagesBeforeGrace = owner.tally.messagesReceived;
        grace.start(GRACE_NANOS);
    }

    private void onGraceOver() {
        seat.catchUp(); // This stream's last messages may wait behind those of others.
        if (isDisconnected) return;
        if (owner.tally.messagesReceived != messagesBeforeGrace) beginGrace();
        else if (isBrpc && problem == null && !hasPeerGone()) onMarker();
        else conclude();
    }

    /** Nothing more can come. Whether that is a failure depends on how the peer has left. */
    private void conclude() {
        if (tether == null) {
            owner.raise(0);
            return;
        }
        ControlSocket.State state = tether.look();
        hasInputEnded |= isBrpc && state == ControlSocket.State.ENDED;
        if (state != ControlSocket.State.OPEN && isSettled()) owner.end(null);
        else if (tether.hasPeerLeftWith(ControlSocket.DROPPED_INPUT))
            owner.lose("it went away without reading everything");
        else owner.lose(problem != null ? problem : "it went away without closing the stream");
    }

    @Override
    public long available() {
        return inbox.available();
    }

    @Override
    public int read(ByteBuffer target) {
        return inbox.read(target);
    }

    @Override
    public @Nullable Lease take() {
        return inbox.take();
    }

    @Override
    public void discardInput() {
        inbox.discard();
    }

    @Override
    public boolean hasInputEnded() {
        return hasInputEnded;
    }

    @Override
    public int append(ByteBuffer source) throws IOException {
        checkWritable();
        int taken = outbox().append(source);
        if (source.hasRemaining()) awaitRoom();
        return taken;
    }

    @Override
    public long append(Block block, long offset, long length) throws IOException {
        if (length < shared.options.copyThreshold()) return StreamDataPath.super.append(block, offset, length);
        checkWritable();
        long taken = outbox().append(block, offset, length);
        if (taken < length) awaitRoom();
        return taken;
    }

    private void checkWritable() throws IOException {
        if (problem != null || hasPeerGone()) throw owner.brokenPipe(problem);
    }

    private void awaitRoom() {
        wantsRoom = true;
        if (outbox().isStarved()) starvation.start(STARVED_RETRY_NANOS);
    }

    @Override
    public void flush() {
        outbox().flush();
    }

    @Override
    public long heldBytes() {
        return outbox().heldBytes();
    }

    @Override
    public void shutdownOutput() {
        endOutput(true);
    }

    @Override
    public void close(boolean isOrderly) {
        isClosing = true;
        if (hasPeerGone()) onLineReady();
        else if (!hasOutputEnded) endOutput(isOrderly);
        else if (outbox().isIdle()) onOutputDelivered();
    }

    private void endOutput(boolean isOrderly) {
        hasOutputEnded = true;
        outbox().flush();
        if (!isBrpc && isOrderly) outbox().end();
        else if (!isBrpc) outbox().pulse();
        if (outbox().isIdle()) onOutputDelivered();
    }

    private void onOutputDelivered() {
        if (isClosing) owner.end(null);
        else if (isBrpc && tether != null) tether.line.shutdownOutput();
    }

    @Override
    public void keepAlive(long now) {
        if (isDisconnected || tether == null) return;
        tether.keepAlive(now);
        // brpc expects no pulse. But after its TCP has ended, only that tells whether it still reads or has died.
        if (problem == null && (!isBrpc || tether.state() == ControlSocket.State.ENDED)) outbox().pulse();
    }

    /** TCP ends first, so that the peer can tell a close from a failure of the queue pair. */
    @Override
    public void disconnect(boolean isOrderly) {
        if (isDisconnected) return;
        isDisconnected = true;
        grace.stop();
        starvation.stop();
        if (tether != null) tether.close(isOrderly, owner.hasDroppedInput());
        seat.close();
        inbox.disconnect();
        if (outbox != null) outbox.release();
        scratch.release();
    }
}
