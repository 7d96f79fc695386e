package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.RingFrameChannel;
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

/**
 * Carries a stream on a {@link FrameChannel}, and decides from the channel and the {@link ControlSocket} how it ends.
 */
final class RdmaDataPath implements StreamDataPath, FrameChannel.Listener {
    private static final long POOL_RETRY_NANOS = MILLISECONDS.toNanos(1);

    /** TCP's close can overtake frames, so a stream without an end marker ends only after this much silence. */
    private static final long LATE_FRAME_NANOS = MILLISECONDS.toNanos(250);

    private final StreamEndpointState shared;
    private final StreamSocket owner;
    private final FrameChannel channel;
    private final StreamReceiver receiver;
    private final StreamSender sender;
    private final EventLoop.Timer lateFrameTimer;
    private final EventLoop.Timer poolRetry;
    private final boolean isBrpc;

    /** Null until {@link #start}. */
    private @Nullable ControlSocket controlSocket;

    private @Nullable String brokenReason;
    private long messagesBeforeWait;

    private boolean isWriterWaiting;
    private boolean hasInputEnded;
    private boolean hasOutputEnded;
    private boolean isClosing;
    private boolean isDisconnected;

    /** Takes over a connected channel, and keeps the frames that arrive before {@link #start}. */
    RdmaDataPath(
            StreamEndpointState shared,
            StreamSocket owner,
            VerbsFrameChannel connected,
            StreamQueueSizes theirs,
            boolean isBrpc) {
        StreamQueueSizes own = StreamQueueSizes.of(connected, shared.options);
        this.shared = shared;
        this.owner = owner;
        this.channel = isBrpc ? connected : connected.forFrames(RingFrameChannel.MAX_CAPACITY);
        this.isBrpc = isBrpc;
        this.sender = new StreamSender(channel, own, theirs, owner.counters, isBrpc);
        this.receiver = new StreamReceiver(
                shared.contextState, shared.options, channel, (int) own.receiveDepth(), sender::onReceiveReposted);
        this.lateFrameTimer = shared.loop.newTimer(this::onLateFrameTimeout);
        this.poolRetry = shared.loop.newTimer(() -> owner.raise(StreamSocket.WRITABLE));
        channel.setListener(this);
    }

    @Override
    public void start(Sockets.Channel tcp) {
        controlSocket = new ControlSocket(tcp, isBrpc, shared);
        if (brokenReason != null) endStream();
        else onTcpReady();
    }

    @Override
    public boolean isPeerVerbena() {
        return !isBrpc;
    }

    @Override
    public void onCompleted(int token) {
        if (sender.onCompleted(token)) owner.raise(StreamSocket.WRITABLE);
        notifyIfWritable();
        if (hasOutputEnded) checkOutputDelivered();
    }

    @Override
    public void onRoom() {
        sender.sendControl();
        notifyIfWritable();
        if (hasOutputEnded) checkOutputDelivered();
    }

    @Override
    public void onUnknownRequest() {
        owner.counters.unknownCompletions++;
    }

    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int tag) {
        if (length > 0 && !hasInputEnded) {
            receiver.add(memory, offset, length);
            owner.counters.messagesReceived++;
            owner.raise(StreamSocket.READABLE);
        }
        if (tag == 0) return;
        int flags = isBrpc ? 0 : tag & ~StreamSender.CREDITS;
        if (!sender.credits.onReturned(tag ^ flags)) onViolation("it returned more credits than it was owed");
        else if ((flags & StreamSender.END) != 0) onEndMarker();
        else notifyIfWritable();
    }

    private void onViolation(String why) {
        brokenReason = why;
        if (controlSocket != null) owner.endAsLost(why);
    }

    private void onEndMarker() {
        hasInputEnded = true;
        owner.raise(StreamSocket.READABLE);
        if (hasPeerGone()) endStream();
    }

    private void notifyIfWritable() {
        if (!isWriterWaiting || isDisconnected || !sender.hasRoom()) return;
        isWriterWaiting = false;
        owner.raise(StreamSocket.WRITABLE);
    }

    /** The stream does not end yet, because the peer's last frames may still be in the completion queue. */
    @Override
    public void onBroken(String reason) {
        if (brokenReason == null) brokenReason = reason;
        awaitLateFrames();
    }

    @Override
    public void onLastFrameDelivered() {
        endStream();
    }

    @Override
    public void onTcpReady() {
        if (isDisconnected || controlSocket == null) return;
        ControlSocket.State state = controlSocket.poll();
        if (state == ControlSocket.State.UNEXPECTED_DATA)
            owner.end(new ProtocolException("The brpc peer sent bytes by TCP while the stream was on RDMA."));
        else if (hasPeerGone() && mayEndCleanly()) endStream();
        else if (hasPeerGone() || (state != ControlSocket.State.OPEN && !hasInputEnded)) awaitLateFrames();
    }

    /**
     * Returns whether the peer may disconnect now without a failure: it lacks no bytes, and either it has ended its
     * stream or this end is closing.
     */
    private boolean mayEndCleanly() {
        if (!isBrpc && mayHaveLostOutput()) return false;
        return hasInputEnded || (isClosing && sender.hasPeerReceivedAll());
    }

    @Override
    public boolean mayHaveLostOutput() {
        if (controlSocket == null || controlSocket.hasPeerClosedWith(ControlSocket.CLOSED)) return false;
        return controlSocket.hasPeerClosedWith(ControlSocket.DROPPED_INPUT) || !sender.hasPeerReceivedAll();
    }

    @Override
    public boolean stopReceiving() {
        if (isDisconnected) return hasInputEnded;
        // The device acknowledges by itself, so the completions show all that it has taken only once it has stopped.
        channel.stop();
        channel.deliverArrived();
        return hasInputEnded;
    }

    /** A brpc peer that has shut down its TCP output may still be reading, so it does not count as gone. */
    private boolean hasPeerGone() {
        return controlSocket != null
                && (controlSocket.state() == ControlSocket.State.RESET
                        || (controlSocket.state() == ControlSocket.State.ENDED && !isBrpc));
    }

    private void awaitLateFrames() {
        messagesBeforeWait = owner.counters.messagesReceived;
        lateFrameTimer.start(LATE_FRAME_NANOS);
    }

    private void onLateFrameTimeout() {
        channel.deliverArrived(); // This stream's last messages may wait behind those of others.
        if (isDisconnected) return;
        if (owner.counters.messagesReceived != messagesBeforeWait) awaitLateFrames();
        else if (isBrpc && brokenReason == null && !hasPeerGone()) onEndMarker();
        else endStream();
    }

    /**
     * Ends the stream when no further frame can arrive. Whether that is a failure depends on how the peer has closed.
     */
    private void endStream() {
        if (controlSocket == null) return;
        ControlSocket.State state = controlSocket.poll();
        hasInputEnded |= isBrpc && state == ControlSocket.State.ENDED;
        if (state != ControlSocket.State.OPEN && mayEndCleanly()) owner.end(null);
        else if (controlSocket.hasPeerClosedWith(ControlSocket.DROPPED_INPUT))
            owner.endAsLost("it went away without reading everything");
        else owner.endAsLost(brokenReason != null ? brokenReason : "it went away without closing the stream");
    }

    @Override
    public long available() {
        return receiver.available();
    }

    @Override
    public int read(ByteBuffer target) {
        return receiver.read(target);
    }

    @Override
    public MemorySegment peek() {
        return receiver.peek();
    }

    @Override
    public void skip(long bytes) {
        receiver.skip(bytes);
    }

    @Override
    public @Nullable Lease take() {
        return receiver.take();
    }

    @Override
    public void discardInput() {
        receiver.discard();
    }

    @Override
    public boolean hasInputEnded() {
        return hasInputEnded;
    }

    @Override
    public int append(ByteBuffer source) throws IOException {
        checkWritable();
        int taken = sender.append(source);
        if (source.hasRemaining()) awaitRoom();
        return taken;
    }

    @Override
    public long append(Block block, long offset, long length) throws IOException {
        if (length < shared.options.copyThreshold()) return StreamDataPath.super.append(block, offset, length);
        checkWritable();
        long taken = sender.append(block, offset, length);
        if (taken < length) awaitRoom();
        return taken;
    }

    private void checkWritable() throws IOException {
        if (brokenReason != null || hasPeerGone()) throw owner.brokenPipe(brokenReason);
    }

    private void awaitRoom() {
        isWriterWaiting = true;
        if (sender.isOutOfBlocks()) poolRetry.start(POOL_RETRY_NANOS);
    }

    @Override
    public void flush() {
        sender.flush();
    }

    @Override
    public long heldBytes() {
        return sender.heldBytes();
    }

    @Override
    public void shutdownOutput() {
        endOutput(true);
    }

    @Override
    public void close(boolean isOrderly) {
        isClosing = true;
        if (hasPeerGone()) onTcpReady();
        else if (!hasOutputEnded) endOutput(isOrderly);
        else checkOutputDelivered();
    }

    private void endOutput(boolean isOrderly) {
        hasOutputEnded = true;
        sender.flush();
        if (!isBrpc && isOrderly) sender.end();
        else if (!isBrpc) sender.ping();
        checkOutputDelivered();
    }

    /** A broken channel becomes idle too, because its requests fail. {@link #endStream} then decides the outcome. */
    private void checkOutputDelivered() {
        if (!sender.isIdle() || brokenReason != null) return;
        if (isClosing) owner.end(null);
        else if (isBrpc && controlSocket != null) controlSocket.tcp.shutdownOutput();
    }

    @Override
    public void keepAlive(long now) {
        if (isDisconnected || controlSocket == null) return;
        controlSocket.keepAlive(now);
        // brpc expects no ping. But after its TCP has ended, only a ping tells whether it still reads or has died.
        if (brokenReason == null && (!isBrpc || controlSocket.state() == ControlSocket.State.ENDED)) sender.ping();
    }

    /** The TCP connection closes first, so that the peer can tell a close from a failure of the queue pair. */
    @Override
    public void disconnect(boolean isOrderly) {
        if (isDisconnected) return;
        isDisconnected = true;
        lateFrameTimer.stop();
        poolRetry.stop();
        if (controlSocket != null) controlSocket.close(isOrderly, owner.hasDroppedInput());
        channel.close(sender::onClosed);
    }
}
