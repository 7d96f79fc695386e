package io.verbena.stream;

import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.linux.RingCopies;
import io.verbena.internal.pool.Block;
import io.verbena.internal.util.PowersOfTwo;
import java.nio.ByteBuffer;

/** The sending half of a stream on RDMA. It sends data as the credits allow, acknowledgements, and the end marker. */
final class StreamSender {
    // Between two Verbena ends, a frame's tag has a flag above its credits.
    static final int CREDITS = 0xFFFF;
    static final int END = 1 << 31;

    final CreditWindow credits;

    private final FrameChannel channel;
    private final StreamCounters counters;
    private final int messageBytes;
    private final boolean isBrpc;
    private final int tokens;

    /** For each outstanding request, by its token: how many bytes had been sent up to and including that request. */
    private final long[] bytesUpTo;

    /** Starts at 1, because the handshake's probe has token 0 and may still be outstanding. */
    private int requests = 1;

    private int signaledRequests;

    private long bytesSent;
    private long bytesDelivered;
    private long lastSharedByte;
    private boolean isEndDue;
    private boolean isPingDue;
    private boolean isOutOfBlocks;

    StreamSender(
            FrameChannel channel,
            StreamQueueSizes own,
            StreamQueueSizes peer,
            StreamCounters counters,
            boolean isBrpc) {
        this.channel = channel;
        this.counters = counters;
        this.isBrpc = isBrpc;
        this.credits = new CreditWindow(own, peer);
        channel.setMaxFrameBytes((int) Math.min(own.blockBytes(), peer.blockBytes()));
        this.messageBytes = channel.maxFrameBytes();
        this.tokens = PowersOfTwo.atLeast((int) own.sendDepth());
        this.bytesUpTo = new long[2 * tokens];
    }

    int append(ByteBuffer source) {
        int taken = 0;
        isOutOfBlocks = false;
        while (source.hasRemaining() && makeRoom()) {
            int length = copy(source);
            taken += length;
            if (length > 0) continue;
            if (channel.frameBytes() == 0) {
                isOutOfBlocks = !channel.isSharedMemory();
                break;
            }
            commitFull();
        }
        // The pool may be full of this stream's own blocks, which only a completion brings back.
        if (isOutOfBlocks && !isBrpc && channel.holdsPoolMemory()) ping();
        return taken;
    }

    /** Copies as much as fits into the open frame. While the pool is full, only a small frame can be filled. */
    private int copy(ByteBuffer source) {
        int length = Math.min(source.remaining(), messageBytes - channel.frameBytes());
        int offset = channel.claimSmall(length);
        if (offset < 0) offset = channel.claim(length);
        if (offset < 0) {
            length = Math.min(length, channel.maxSmallFrameBytes() - channel.frameBytes());
            offset = length > 0 ? channel.claimSmall(length) : FrameChannel.NO_ROOM;
            if (offset < 0) return 0;
        }
        int position = source.position();
        if (channel.isSharedMemory()) RingCopies.copy(source, channel.buffer(), channel.byteBuffer(), offset, length);
        else channel.byteBuffer().put(offset, source, position, length);
        source.position(position + length);
        channel.append(length);
        return length;
    }

    long append(Block block, long offset, long length) {
        long taken = 0;
        boolean isInPlace = !channel.isSharedMemory();
        isOutOfBlocks = false;
        while (taken < length && makeRoom()) {
            int bytes = (int) Math.min(length - taken, messageBytes - channel.frameBytes());
            if (channel.tryAppend(block, offset + taken, bytes)) {
                taken += bytes;
                if (isInPlace) lastSharedByte = bytesSent + channel.frameBytes();
            } else if (isInPlace || channel.frameBytes() > 0) {
                commitFull();
            } else {
                break;
            }
        }
        if (isInPlace) counters.bytesSentInPlace += taken;
        return taken;
    }

    /** Returns whether the last append stopped because the pool was full. No event tells when it has room again. */
    boolean isOutOfBlocks() {
        return isOutOfBlocks;
    }

    /** Returns whether a frame can take more bytes. A full frame is committed only here, once more bytes follow it. */
    private boolean makeRoom() {
        if (channel.frameBytes() == messageBytes) commitFull();
        return channel.frameBytes() > 0 || hasRoom();
    }

    boolean hasRoom() {
        return credits.left() > 0 && channel.sendRoom() > StreamQueueSizes.SPARE_SLOTS;
    }

    private void commitFull() {
        commit(credits.left() == 1 || channel.sendRoom() <= StreamQueueSizes.SPARE_SLOTS + 1);
    }

    void flush() {
        if (channel.frameBytes() > 0) commit(true);
    }

    /** A brpc peer takes no ping, so each burst to it is signalled, from which a close learns that all has arrived. */
    private void commit(boolean endsBurst) {
        int bytes = channel.frameBytes();
        int flags = !endsBurst ? FrameChannel.MORE : isBrpc ? FrameChannel.SIGNALED : 0;
        if (credits.spend(bytes, endsBurst)) flags |= FrameChannel.SOLICITED;
        bytesSent += bytes;
        counters.messagesSent++;
        channel.commit(credits.takeOwed(), nextToken(flags), flags);
    }

    /** A ring never reports its other frames, so they must not use up the tokens of the signalled requests. */
    private int nextToken(int flags) {
        int token = (flags & FrameChannel.SIGNALED) == 0
                ? requests++ & (tokens - 1)
                : tokens + (signaledRequests++ & (tokens - 1));
        bytesUpTo[token] = bytesSent;
        return token;
    }

    void onReceiveReposted() {
        credits.onReceiveReposted();
        if (credits.isAcknowledgementDue()) sendControl();
    }

    void end() {
        flush();
        isEndDue = true;
        sendControl();
    }

    /** A ping's completion shows that the peer's device lives, and has received all that was sent before. */
    void ping() {
        isPingDue = true;
        sendControl();
    }

    /**
     * Sends the control frames that are due, but keeps one slot free for the open frame. A send queue that is too full
     * has a completion coming, which calls this method again.
     */
    void sendControl() {
        int flags = FrameChannel.SIGNALED | FrameChannel.SOLICITED;
        if (credits.isAcknowledgementDue() && channel.sendRoom() > 1) {
            counters.acknowledgementsSent++;
            channel.sendEmpty(credits.takeOwed(), nextToken(flags), flags);
        }
        if (isEndDue && channel.sendRoom() > 1) {
            isEndDue = false;
            channel.sendEmpty(END | credits.takeOwed(), nextToken(flags), flags);
        }
        if (isPingDue && channel.sendRoom() > 1) {
            isPingDue = false;
            channel.ping(nextToken(flags));
        }
    }

    /** Returns whether a lease of the user's was among the requests that have ended. */
    boolean onCompleted(int token) {
        boolean wasShared = bytesDelivered < lastSharedByte;
        bytesDelivered = bytesUpTo[token];
        sendControl();
        return wasShared;
    }

    long heldBytes() {
        return bytesDelivered >= lastSharedByte ? 0 : bytesSent + channel.frameBytes() - bytesDelivered;
    }

    /** Small frames are not signalled, but their credits show as well that they have arrived. */
    boolean hasPeerReceivedAll() {
        return channel.frameBytes() == 0 && (bytesDelivered == bytesSent || credits.areAllBack());
    }

    boolean isIdle() {
        return channel.isIdle() && !isEndDue && !isPingDue;
    }

    /** The channel has closed, and has let go of every lease. */
    void onClosed() {
        lastSharedByte = 0;
    }
}
