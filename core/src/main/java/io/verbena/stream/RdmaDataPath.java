package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Block;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A stream on a {@link FrameChannel}, with its TCP connection beside it. */
final class RdmaDataPath implements StreamDataPath, FrameChannel.Listener {
    private static final long STARVED_RETRY_NANOS = MILLISECONDS.toNanos(1);

    /** TCP's end can overtake what was sent by RDMA. Without a marker, the stream ends once nothing has come for this long. */
    private static final long GRACE_NANOS = MILLISECONDS.toNanos(250);

    private final StreamEndpointState shared;
    private final StreamSocket owner;
    private final FrameChannel channel;
    private final StreamReceiver inbox;
    private final StreamSender outbox;
    private final EventLoop.Timer grace;
    private final EventLoop.Timer starvation;
    private final boolean isBrpc;

    /** From {@link #start} on. */
    private @Nullable ControlSocket tether;

    private @Nullable String problem;
    private long messagesBeforeGrace;

    private boolean wantsRoom;
    private boolean hasInputEnded;
    private boolean hasOutputEnded;
    private boolean isClosing;
    private boolean isDisconnected;

    /** Takes over a connected channel. It keeps what comes, until {@link #start} gives it the TCP connection too. */
    RdmaDataPath(
            StreamEndpointState shared,
            StreamSocket owner,
            VerbsFrameChannel channel,
            QueueGeometry theirs,
            boolean isBrpc) {
        QueueGeometry own = QueueGeometry.of(channel, shared.options);
        this.shared = shared;
        this.owner = owner;
        this.channel = channel;
        this.isBrpc = isBrpc;
        this.outbox = new StreamSender(channel, own, theirs, owner.tally, isBrpc);
        this.inbox = new StreamReceiver(
                shared.contextState, shared.options, (int) own.receiveDepth(), outbox::onReceiveReposted);
        this.grace = shared.loop.newTimer(this::onGraceOver);
        this.starvation = shared.loop.newTimer(() -> owner.raise(StreamSocket.WRITABLE));
        channel.setListener(this);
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

    @Override
    public void onCompleted(int token) {
        if (outbox.onCompleted(token)) owner.raise(StreamSocket.WRITABLE);
        offerRoom();
        if (hasOutputEnded && outbox.isIdle()) onOutputDelivered();
    }

    @Override
    public void onUnknownRequest() {
        owner.tally.unknownCompletions++;
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int tag) {
        if (length > 0 && !hasInputEnded) {
            inbox.add(channel.holdFrame(), length);
            owner.tally.messagesReceived++;
            owner.raise(StreamSocket.READABLE);
        }
        if (tag == 0) return;
        int flags = isBrpc ? 0 : tag & ~StreamSender.CREDITS;
        if (!outbox.credits.onReturned(tag ^ flags)) onViolation("it returned more credits than it was owed");
        else if ((flags & StreamSender.END) != 0) onMarker();
        else offerRoom();
    }

    private void onViolation(String why) {
        problem = why;
        if (tether != null) owner.lose(why);
    }

    private void onMarker() {
        hasInputEnded = true;
        owner.raise(StreamSocket.READABLE);
        if (hasPeerGone()) conclude();
    }

    private void offerRoom() {
        if (!wantsRoom || isDisconnected || !outbox.hasRoom()) return;
        wantsRoom = false;
        owner.raise(StreamSocket.WRITABLE);
    }

    /** The stream does not end yet, because the peer's last frames may still be in the completion queue. */
    @Override
    public void onBroken(String reason) {
        if (problem == null) problem = reason;
        beginGrace();
    }

    @Override
    public void onLastFrameDelivered() {
        conclude();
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
        return hasInputEnded || (isClosing && outbox.hasPeerReceivedAll());
    }

    @Override
    public boolean mayHaveLostOutput() {
        if (tether == null || tether.hasPeerLeftWith(ControlSocket.CLOSED)) return false;
        return tether.hasPeerLeftWith(ControlSocket.DROPPED_INPUT) || !outbox.hasPeerReceivedAll();
    }

    @Override
    public boolean stopReceiving() {
        if (isDisconnected) return hasInputEnded;
        // The device acknowledges by itself, so it must stop before the completions can show all that it has taken.
        channel.stop();
        channel.deliverArrived();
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
        channel.deliverArrived(); // This stream's last messages may wait behind those of others.
        if (isDisconnected) return;
        if (owner.tally.messagesReceived != messagesBeforeGrace) beginGrace();
        else if (isBrpc && problem == null && !hasPeerGone()) onMarker();
        else conclude();
    }

    /** Nothing more can come. Whether that is a failure depends on how the peer has left. */
    private void conclude() {
        if (tether == null) return;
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
        int taken = outbox.append(source);
        if (source.hasRemaining()) awaitRoom();
        return taken;
    }

    @Override
    public long append(Block block, long offset, long length) throws IOException {
        if (length < shared.options.copyThreshold()) return StreamDataPath.super.append(block, offset, length);
        checkWritable();
        long taken = outbox.append(block, offset, length);
        if (taken < length) awaitRoom();
        return taken;
    }

    private void checkWritable() throws IOException {
        if (problem != null || hasPeerGone()) throw owner.brokenPipe(problem);
    }

    private void awaitRoom() {
        wantsRoom = true;
        if (outbox.isStarved()) starvation.start(STARVED_RETRY_NANOS);
    }

    @Override
    public void flush() {
        outbox.flush();
    }

    @Override
    public long heldBytes() {
        return outbox.heldBytes();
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
        else if (outbox.isIdle()) onOutputDelivered();
    }

    private void endOutput(boolean isOrderly) {
        hasOutputEnded = true;
        outbox.flush();
        if (!isBrpc && isOrderly) outbox.end();
        else if (!isBrpc) outbox.ping();
        if (outbox.isIdle()) onOutputDelivered();
    }

    private void onOutputDelivered() {
        if (isClosing) owner.end(null);
        else if (isBrpc && tether != null) tether.line.shutdownOutput();
    }

    @Override
    public void keepAlive(long now) {
        if (isDisconnected || tether == null) return;
        tether.keepAlive(now);
        // brpc expects no ping. But after its TCP has ended, only that tells whether it still reads or has died.
        if (problem == null && (!isBrpc || tether.state() == ControlSocket.State.ENDED)) outbox.ping();
    }

    /** TCP ends first, so that the peer can tell a close from a failure of the queue pair. */
    @Override
    public void disconnect(boolean isOrderly) {
        if (isDisconnected) return;
        isDisconnected = true;
        grace.stop();
        starvation.stop();
        if (tether != null) tether.close(isOrderly, owner.hasDroppedInput());
        channel.close(outbox::onClosed);
    }
}
