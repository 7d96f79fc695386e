package io.verbena.messaging;

import java.lang.foreign.MemorySegment;

/**
 * Room for one message, which {@link Peer#tryClaim} has found. Write the whole message at {@link #offset} of {@link
 * #buffer}, and {@link #commit} it. On {@code shm} that is the memory in which the peer's handler reads it, so the
 * message is never copied.
 *
 * <p>A claim that is not committed sends nothing. It lapses with the next poll, and with the next send, claim, flush or
 * close of its peer. A handler must commit its claim before it returns. The peer reuses this object.
 *
 * {@snippet :
 * SendClaim claim = peer.tryClaim(Long.BYTES);
 * if (claim != null) {
 *     claim.buffer().set(JAVA_LONG, claim.offset(), price);
 *     claim.commit();
 * }
 * }
 */
public final class SendClaim {
    private final EndpointState shared;

    private final MessageSender sender;
    private int body;
    private int size;
    private boolean isInRing;
    private int pollCount;
    private long accepted;

    SendClaim(EndpointState shared, MessageSender sender) {
        this.shared = shared;
        this.sender = sender;
    }

    /** The peer passes its sender, which it has at hand, so that finding the room need not wait for this object. */
    boolean tryOpen(MessageSender flow, int bytes) {
        int offset = flow.reserveInRing(bytes);
        boolean isPlain = offset >= 0;
        if (!isPlain) offset = flow.reserveForClaim(bytes);
        if (offset < 0) return false;
        pollCount = shared.pollCount;
        accepted = flow.accepted;
        isInRing = isPlain;
        body = offset;
        size = bytes;
        flow.hasOpenClaim = true;
        return true;
    }

    /** Returns a larger segment that has the room at {@link #offset}. Write nowhere else. This never allocates. */
    public MemorySegment buffer() {
        checkOpen();
        return sender.memory;
    }

    /** The offset is a multiple of 8. */
    public long offset() {
        checkOpen();
        return body;
    }

    /** Returns exactly the room for the message. */
    public MemorySegment segment() {
        return buffer().asSlice(body, size);
    }

    /**
     * Sends the message, and returns its handle as {@link Peer#trySend} does.
     *
     * @throws IllegalStateException if the claim has been committed or has lapsed
     */
    public long commit() {
        checkOpen();
        return isInRing ? sender.commitInRing(body, size) : sender.commitEager(body, size, 0);
    }

    private void checkOpen() {
        if (sender.hasOpenClaim && accepted == sender.accepted && pollCount == shared.pollCount) return;
        throw new IllegalStateException(
                "This claim has been committed, or has lapsed. Commit a claim before you poll, or use its peer again.");
    }
}
