package io.verbena.internal.channel;

import static io.verbena.internal.channel.FrameRingLayout.ACKNOWLEDGEMENT;
import static io.verbena.internal.channel.FrameRingLayout.ARRIVAL_REQUEST;
import static io.verbena.internal.channel.FrameRingLayout.HEADER_BYTES;
import static io.verbena.internal.channel.FrameRingLayout.MAX_FRAME_BYTES;
import static io.verbena.internal.channel.FrameRingLayout.RELEASED;
import static io.verbena.internal.channel.FrameRingLayout.ROOM_REQUEST;
import static io.verbena.internal.channel.FrameRingLayout.slotBytes;

import io.verbena.provider.spi.SharedAreas;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A {@link FrameChannel} between two processes of one host. The sender writes a frame into a ring that both have
 * mapped, and the listener reads it there. The queue pair that made the connection carries only doorbells, pings and
 * READs.
 *
 * <p>The peer can write anything into its area at any time, so each word is read once and checked before it is used.
 */
public final class RingFrameChannel extends RingFrameSender {
    public static final int MIN_CAPACITY = FrameRingLayout.MIN_CAPACITY;
    public static final int MAX_CAPACITY = FrameRingLayout.MAX_CAPACITY;

    /** How much of the ring one poll delivers, so that the other peers get their turns. */
    private static final int POLL_BYTES = 32 << 10;

    /**
     * Reading the acknowledgement takes its cache line from the peer, which would delay a reply that makes it needless.
     */
    private static final int POLLS_FOR_REPLY = 96;

    /** Whether {@link ActiveRings} polls this channel. Only that class changes it. */
    boolean isActive;

    private final ActiveRings activeRings;

    private final int releaseStep;
    private final @Nullable HeldRingFrames heldFrames;
    private Listener listener = VerbsFrameChannel.NOBODY;
    private long readPosition;
    private long released;
    private long lastAcknowledgement;
    private long arrivalRequest;
    private long roomRequest;
    private long answeredRoomRequest;
    private int pollsToCheck;

    /** Java has no prefetch, and the JIT compiler drops a load whose result is not kept. */
    @SuppressWarnings("UnusedVariable")
    private long prefetched;

    /** Whether the peer's last word was a frame, and not a bare acknowledgement. */
    private boolean isPeerReplying;

    /** Whether this end has asked for a doorbell, and has not had one since. */
    private boolean isArmed;

    private int checksSinceArmed;

    // These hold the positions at the last idle check, the last ping, and the last call of takeHeard().
    private long checkedRead;
    private long checkedWrite;
    private long confirmedWrite;
    private long heardRead;

    private boolean hasHeardAcknowledgement;
    private boolean isDelivering;
    private boolean isClosed;

    // The listener hears of a broken queue pair only after the frames that are in the ring.
    private @Nullable String unreportedFailure;
    private boolean isLastFrameDue;

    RingFrameChannel(VerbsFrameChannel verbs, SharedAreas areas, int capacity, @Nullable HeldRingFrames heldFrames) {
        super(verbs, areas, capacity);
        this.activeRings = verbs.queues.set.activeRings;
        this.releaseStep = capacity / 8;
        this.heldFrames = heldFrames;
        if (heldFrames != null) heldFrames.attach(peers, this::releaseIfDue);
        verbs.setListener(new QueuePairEvents());
        activeRings.add(this);
    }

    @Override
    public void setListener(Listener next) {
        listener = next;
    }

    /** Returns the work done. */
    int poll() {
        if (isClosed) return 0;
        long position = readPosition;
        long header = acquirePeers(offsetOf(position));
        // A frame of two slots then arrives in one trip between the processors. The last slot is followed by the spill
        // area.
        prefetched = acquirePeers(offsetOf(position) + FrameRingLayout.SLOT);
        if (!FrameRingLayout.isHeaderAt(position, header)) return --pollsToCheck > 0 ? 0 : checkControlWords();
        // A frame that a spinning poller has waited for is seldom followed by another, and looking would delay the
        // answer.
        boolean wasAwaited = pollsToCheck > 0 && pollsToCheck < POLLS_FOR_REPLY;
        return deliver(header, wasAwaited ? position : position + POLL_BYTES);
    }

    void checkAllInNextPoll() {
        pollsToCheck = 0;
    }

    private int deliver(long firstHeader, long end) {
        MemorySegment area = peers;
        long position = readPosition;
        long header = firstHeader;
        int frames = 0;
        isDelivering = true;
        try {
            do {
                int length = FrameRingLayout.length(header);
                long offset = (long) offsetOf(position) + HEADER_BYTES;
                if (length > MAX_FRAME_BYTES || (heldFrames != null && !heldFrames.offer(position, offset, length)))
                    return onBadFrame();
                position += slotBytes(length);
                readPosition = position;
                frames++;
                listener.onFrame(area, offset, length, FrameRingLayout.tag(header));
                if (isClosed) return frames;
                if (position - released >= releaseStep) releaseIfDue();
                if (position >= end) break;
                header = acquirePeers(offsetOf(position));
            } while (FrameRingLayout.isHeaderAt(position, header));
        } finally {
            isDelivering = false;
            if (isClosed) unmap();
        }
        isPeerReplying = true;
        pollsToCheck = isWaitingForRoom || isDown() ? 0 : POLLS_FOR_REPLY;
        return isWaitingForRoom ? frames + checkRoom() : frames;
    }

    private int onBadFrame() {
        failForCorruption();
        reportFailure();
        return 1;
    }

    /** The peer hears of free room in large steps, so that a fence can precede the look at its request. */
    private void releaseIfDue() {
        long position = heldFrames == null ? readPosition : heldFrames.firstInRing(readPosition);
        if (position - released < releaseStep || isClosed) return;
        released = position;
        releaseOwn(RELEASED, position);
        VarHandle.fullFence();
        long request = acquirePeers(ROOM_REQUEST);
        if (request == answeredRoomRequest) return;
        answeredRoomRequest = request;
        // No later request may follow, and the channel is idle only once its last request has been reported.
        ringDoorbell(SIGNALED);
    }

    private int checkControlWords() {
        int work = deliverAcknowledgement();
        pollsToCheck = isPeerReplying && !isWaitingForRoom ? POLLS_FOR_REPLY : 0;
        if (unreportedFailure == null && !isLastFrameDue) return work + checkRoom();
        deliverRing();
        reportFailure();
        return work + 1;
    }

    private int deliverAcknowledgement() {
        long word = acquirePeers(ACKNOWLEDGEMENT);
        if (word == lastAcknowledgement) return 0;
        int slotsBefore = FrameRingLayout.slotsBefore(word, readPosition);
        if (slotsBefore <= 0) lastAcknowledgement = word;
        if (slotsBefore != 0) return 0;
        isPeerReplying = false;
        hasHeardAcknowledgement = true;
        listener.onFrame(peers, 0, 0, FrameRingLayout.tag(word));
        return 1;
    }

    @Override
    public long peekAcknowledgement() {
        long word = isDown() ? lastAcknowledgement : acquirePeers(ACKNOWLEDGEMENT);
        boolean isNew = word != lastAcknowledgement && FrameRingLayout.slotsBefore(word, readPosition) >= 0;
        return isNew ? Integer.toUnsignedLong(FrameRingLayout.tag(word)) : NO_TAG;
    }

    @Override
    public void expectAcknowledgement() {
        isPeerReplying = false;
        pollsToCheck = 0;
    }

    private int checkRoom() {
        if (!hasRoomReturned()) return 0;
        isWaitingForRoom = false;
        listener.onRoom();
        return 1;
    }

    private boolean hasRoomReturned() {
        if (!isWaitingForRoom) return false;
        var _ = refreshLimit();
        return hasRoomForAnyFrame();
    }

    private void reportFailure() {
        String reason = unreportedFailure;
        boolean wasLastFrame = isLastFrameDue;
        unreportedFailure = null;
        isLastFrameDue = false;
        if (reason != null) listener.onBroken(reason);
        if (wasLastFrame) listener.onLastFrameDelivered();
    }

    /** Has the next poll look at this channel, and at all of its control words. */
    private void activate() {
        checkAllInNextPoll();
        activeRings.add(this);
    }

    @Override
    void onFull() {
        activate();
    }

    @Override
    void fail(String reason) {
        if (isDown()) return;
        stopSending();
        verbs.stop();
        unreportedFailure = reason;
        activate();
    }

    /** Asks for a doorbell, and returns whether it had not yet. The caller then fences and calls {@link #hasWork}. */
    boolean arm() {
        if (isClosed) return false;
        if (isWaitingForRoom) releaseOwn(ROOM_REQUEST, ++roomRequest);
        if (isArmed) return false;
        releaseOwn(ARRIVAL_REQUEST, ++arrivalRequest);
        isArmed = true;
        checksSinceArmed = 0;
        return true;
    }

    boolean isArmed() {
        return isArmed;
    }

    /**
     * Returns whether the channel need not be polled until its doorbell rings. A whole check must lie between arming
     * and that, so that a frame whose sender did not see the request has become visible.
     */
    boolean isDormant() {
        boolean hasWork = hasWork();
        return isClosed || (isArmed && checksSinceArmed > 1 && !hasWork);
    }

    /** Returns whether a poll may find work, and makes the next poll look everywhere. */
    boolean hasWork() {
        if (isClosed) return false;
        pollsToCheck = 0;
        return FrameRingLayout.isHeaderAt(readPosition, acquirePeers(offsetOf(readPosition)))
                || peekAcknowledgement() != NO_TAG
                || hasRoomReturned()
                || unreportedFailure != null
                || isLastFrameDue;
    }

    /**
     * Runs about once a millisecond while the channel is active. Returns whether no frame has moved since the last
     * call.
     */
    boolean checkIdle() {
        if (isClosed) return true;
        if (isArmed) checksSinceArmed++;
        boolean hasHeard = readPosition != checkedRead;
        boolean isIdle = !hasHeard && writePosition == checkedWrite;
        checkedRead = readPosition;
        checkedWrite = writePosition;
        if (hasHeard) confirmedWrite = writePosition;
        // A ring takes frames from a dead peer too, so one that has not answered is asked for a sign of life.
        if (isIdle && confirmedWrite != writePosition && sendRoom() > 0) {
            confirmedWrite = writePosition;
            ping(OWN_TOKEN);
        }
        if (heldFrames != null && !hasHeard) heldFrames.moveOutOfRing();
        return isIdle;
    }

    @Override
    public boolean takeHeard() {
        boolean hasHeard = verbs.takeHeard() || hasHeardAcknowledgement || readPosition != heardRead;
        hasHeardAcknowledgement = false;
        heardRead = readPosition;
        return hasHeard;
    }

    @Override
    public HeldFrame holdFrame() {
        return Objects.requireNonNull(heldFrames).holdOffered();
    }

    @Override
    public void deliverArrived() {
        verbs.deliverArrived();
        deliverRing();
    }

    private void deliverRing() {
        if (isClosed) return;
        long header = acquirePeers(offsetOf(readPosition));
        if (FrameRingLayout.isHeaderAt(readPosition, header)) deliver(header, readPosition + capacity);
        if (!isClosed) deliverAcknowledgement();
    }

    @Override
    public void stop() {
        verbs.stop();
    }

    @Override
    public void close(Runnable then) {
        if (!isClosed) {
            stopSending();
            listener = VerbsFrameChannel.NOBODY;
            isClosed = true;
            if (heldFrames != null) heldFrames.close();
            // A listener that closes the channel may go on reading its frame.
            if (!isDelivering) unmap();
        }
        verbs.close(then);
    }

    private final class QueuePairEvents implements Listener {
        @Override
        public void onFrame(MemorySegment memory, long offset, int length, int tag) {
            isArmed = false;
            activate();
        }

        @Override
        public void onCompleted(int token) {
            onRequestEnded();
            if (token == OWN_TOKEN) listener.onRoom();
            else listener.onCompleted(token);
        }

        @Override
        public void onBroken(String reason) {
            fail(reason);
        }

        @Override
        public void onLastFrameDelivered() {
            isLastFrameDue = true;
            activate();
        }

        @Override
        public void onUnknownRequest() {
            listener.onUnknownRequest();
        }
    }
}
