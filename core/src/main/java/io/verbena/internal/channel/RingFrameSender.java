package io.verbena.internal.channel;

import static io.verbena.internal.channel.FrameRingLayout.ACKNOWLEDGEMENT;
import static io.verbena.internal.channel.FrameRingLayout.ARRIVAL_REQUEST;
import static io.verbena.internal.channel.FrameRingLayout.FRAMES;
import static io.verbena.internal.channel.FrameRingLayout.HEADER_BYTES;
import static io.verbena.internal.channel.FrameRingLayout.MAX_FRAME_BYTES;
import static io.verbena.internal.channel.FrameRingLayout.RELEASED;
import static io.verbena.internal.channel.FrameRingLayout.SLOT;
import static io.verbena.internal.channel.FrameRingLayout.slotBytes;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.linux.RingCopies;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Block;
import io.verbena.internal.util.SharedWords;
import io.verbena.provider.spi.SharedAreas;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;

/**
 * The sending half of a {@link RingFrameChannel}. The channel extends this class, so that a send follows no further
 * reference.
 */
abstract class RingFrameSender implements FrameChannel {
    /** The token of the requests that the channel makes for itself. */
    static final int OWN_TOKEN = Integer.MAX_VALUE;

    /**
     * The slot behind a frame may have to be cleared, and one more is for an empty frame that overtakes the open one.
     */
    private static final int SPARE_BYTES = 2 * SLOT;

    final VerbsFrameChannel verbs;
    final MemorySegment own;
    final MemorySegment peers;
    final int capacity;

    /** Where the next frame goes. */
    long writePosition;

    /** Whether a claim has found the ring full, and the listener has not heard of room since. */
    boolean isWaitingForRoom;

    private final long ownAddress;
    private final long peersAddress;

    /** Keeps both addresses mapped, even after a close. */
    private final SharedAreas areas;

    private final ByteBuffer ownView;
    private int maxFrameBytes;
    private int frameBytes;

    /** The position up to which the ring is known to be free. It is 0 once the channel has broken or closed. */
    private long limit;

    /** How many requests the queue pair takes, less one for a doorbell. */
    private int requestRoom;

    /** Slots before this position may still hold the bytes of a longer frame, which could pass for a header. */
    private long staleUntil;

    private long answeredArrivalRequest = -1;
    private boolean isDoorbellDue;
    private boolean isDown;

    RingFrameSender(VerbsFrameChannel verbs, SharedAreas areas, int capacity) {
        this.verbs = verbs;
        this.areas = areas;
        this.own = areas.own();
        this.peers = areas.peers();
        this.capacity = capacity;
        this.ownAddress = own.address();
        this.peersAddress = peers.address();
        this.ownView = own.asByteBuffer();
        this.limit = capacity;
        this.requestRoom = verbs.sendRoom() - 1;
        this.maxFrameBytes = Math.min(verbs.maxFrameBytes(), MAX_FRAME_BYTES);
    }

    /** Called when a claim finds the ring full. */
    abstract void onFull();

    abstract void fail(String reason);

    final void failForCorruption() {
        fail("The peer has corrupted the memory that the two ends share.");
    }

    /**
     * Reads a control word or a header. Checking these few accesses would add a tenth to a message's latency. They need
     * no check: each offset is a constant or is masked, and the addresses stay mapped while this object is reachable.
     */
    final long acquirePeers(long offset) {
        try {
            return SharedWords.acquire(peersAddress + offset);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    /** See {@link #acquirePeers}. */
    final void releaseOwn(long offset, long value) {
        try {
            SharedWords.release(ownAddress + offset, value);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    final void unmap() {
        areas.release().run();
    }

    final boolean isDown() {
        return isDown;
    }

    /** From now on nothing is written, so the areas may be unmapped. */
    final void stopSending() {
        isDown = true;
        limit = requestRoom = 0;
    }

    @Override
    public final Adapter adapter() {
        return verbs.adapter();
    }

    @Override
    public final boolean isSharedMemory() {
        return true;
    }

    @Override
    public final void setMaxFrameBytes(int bytes) {
        maxFrameBytes = Math.min(bytes, MAX_FRAME_BYTES);
    }

    @Override
    public final int maxFrameBytes() {
        return maxFrameBytes;
    }

    @Override
    public final int sendRoom() {
        return fits(frameBytes) ? Math.max(requestRoom, 0) : 0;
    }

    private boolean fits(int length) {
        long end = writePosition + slotBytes(length) + SPARE_BYTES;
        return end <= limit || fitsAfterRefresh(end);
    }

    private boolean fitsAfterRefresh(long end) {
        if (refreshLimit() && end <= limit) return true;
        if (isDown || isWaitingForRoom) return false;
        isWaitingForRoom = true;
        onFull();
        return false;
    }

    /** Returns whether the peer has released more of the ring. */
    final boolean refreshLimit() {
        if (isDown) return false;
        long released = acquirePeers(RELEASED);
        if (released == limit - capacity) return false;
        if (released < limit - capacity || released > writePosition) {
            failForCorruption();
            return false;
        }
        limit = released + capacity;
        return true;
    }

    /** Returns whether the largest frame fits, as far as is known. */
    final boolean hasRoomForAnyFrame() {
        return writePosition + slotBytes(maxFrameBytes) + SPARE_BYTES <= limit;
    }

    @Override
    public final int maxSmallFrameBytes() {
        return maxFrameBytes;
    }

    @Override
    public final int claimSmall(int bytes) {
        return claim(bytes);
    }

    @Override
    public final int claimWhole(int bytes) {
        long position = writePosition;
        int offset = offsetOf(position) + HEADER_BYTES;
        if (!fits(bytes)) return NO_ROOM;
        // The bytes may be written and never committed, so their slots count as stale from now on.
        if (bytes > SLOT - HEADER_BYTES) staleUntil = position + 3L * capacity;
        return offset;
    }

    @Override
    public final void commitWhole(int bytes, int tag) {
        publish(bytes, tag);
    }

    @Override
    public final int claim(int bytes) {
        int length = frameBytes + bytes;
        int offset = length <= maxFrameBytes ? claimWhole(length) : NO_ROOM;
        return offset < 0 ? offset : offset + frameBytes;
    }

    final int offsetOf(long position) {
        return FRAMES + ((int) position & (capacity - 1));
    }

    @Override
    public final MemorySegment buffer() {
        return own;
    }

    @Override
    public final ByteBuffer byteBuffer() {
        return ownView;
    }

    @Override
    public final void append(int bytes) {
        frameBytes += bytes;
    }

    @Override
    public final boolean tryAppend(Block block, long offset, int bytes) {
        int at = claim(bytes);
        if (at < 0) return false;
        RingCopies.copy(block.segment(), offset, own, at, bytes);
        append(bytes);
        return true;
    }

    @Override
    public final int frameBytes() {
        return frameBytes;
    }

    @Override
    public final void commit(int tag, int token, int flags) {
        if (isDown) return;
        int length = frameBytes;
        frameBytes = 0;
        publish(length, tag);
        if ((flags & SIGNALED) != 0) ping(token);
    }

    private void publish(int length, int tag) {
        long position = writePosition;
        int offset = offsetOf(position);
        long next = position + slotBytes(length);

        if (next < staleUntil) clearIfStamped(next);
        releaseOwn(offset, FrameRingLayout.header(position, length, tag));
        writePosition = next;
        notifyPeer();
    }

    /** A store would take the cache line from the reader, so the word is cleared only if it could mislead. */
    private void clearIfStamped(long position) {
        long word = own.get(JAVA_LONG, offsetOf(position));
        if (FrameRingLayout.isHeaderAt(position, word)) own.set(JAVA_LONG, offsetOf(position), ~word);
    }

    /**
     * A fence before this load would cost more than the rest of a send. Without one, the two ends can miss each other
     * for as long as a store takes to leave its processor, so a reader looks again a while after it has asked for a
     * doorbell.
     */
    private void notifyPeer() {
        long request = acquirePeers(ARRIVAL_REQUEST);
        if (request == answeredArrivalRequest) return;
        answeredArrivalRequest = request;
        ringDoorbell(0);
    }

    /** The doorbell is an empty SEND, whose completion wakes the peer's poller. */
    final void ringDoorbell(int flags) {
        isDoorbellDue = verbs.sendRoom() == 0;
        if (!isDoorbellDue) verbs.sendEmpty(0, OWN_TOKEN, flags | SOLICITED);
        updateRequestRoom();
    }

    final void onRequestEnded() {
        if (isDoorbellDue) ringDoorbell(SIGNALED);
        updateRequestRoom();
    }

    private void updateRequestRoom() {
        if (!isDown) requestRoom = verbs.sendRoom() - 1;
    }

    @Override
    public final void cancelClaim() {}

    @Override
    public final void sendEmpty(int tag, int token, int flags) {
        if (isDown) return;
        if (frameBytes > 0) {
            long from = (long) offsetOf(writePosition) + HEADER_BYTES;
            MemorySegment.copy(own, from, own, (long) offsetOf(writePosition + SLOT) + HEADER_BYTES, frameBytes);
        }
        publish(0, tag);
        if ((flags & SIGNALED) != 0) ping(token);
    }

    @Override
    public final boolean tryAcknowledge(int tag) {
        if (isDown) return false;
        releaseOwn(ACKNOWLEDGEMENT, FrameRingLayout.acknowledgement(writePosition, tag));
        notifyPeer();
        return true;
    }

    /**
     * The ping follows the frames, so its completion shows that the peer was still receiving when they were in the
     * ring.
     */
    @Override
    public final void ping(int token) {
        verbs.ping(token);
        updateRequestRoom();
    }

    @Override
    public final void read(int token, Block target, long offset, int bytes, long remoteAddress, int remoteKey) {
        verbs.read(token, target, offset, bytes, remoteAddress, remoteKey);
        updateRequestRoom();
    }

    @Override
    public final boolean tryReadNow(Block target, long offset, int bytes, long remoteAddress, int remoteKey) {
        Region region = target.region(adapter());
        long address = target.segment().address() + offset;
        return !isDown
                && InternalAccess.handle(verbs.pair)
                        .tryReadNow(InternalAccess.handle(region), address, bytes, remoteAddress, remoteKey);
    }

    @Override
    public final boolean holdsPoolMemory() {
        return false;
    }

    @Override
    public final boolean isIdle() {
        return !isDown && verbs.isIdle();
    }
}
