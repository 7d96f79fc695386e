package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.transport.Lease;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A message that a {@link BlockingEndpoint} has received. Close it when its work is done: a large message holds a
 * buffer of the pool, and {@link BlockingEndpoint#shutdown} waits for every message. Thread-safe.
 */
public final class ReceivedMessage implements AutoCloseable {
    private final BlockingPeer sender;
    private final UUID id;
    private final boolean isRequest;
    private final long size;
    /** A small message is on the heap, so that it takes nothing of the pool. */
    private final byte[] copy;

    private final Runnable onFinished;
    private final AtomicBoolean isFinished = new AtomicBoolean();
    private volatile @Nullable Lease lease;
    private @Nullable MemorySegment segment;
    private volatile boolean isClosed;

    /** @param onFinished runs once, when the message has been closed or answered */
    ReceivedMessage(BlockingPeer sender, Message message, Runnable onFinished) {
        this.onFinished = onFinished;
        this.sender = sender;
        this.id = message.id();
        this.isRequest = message.isRequest();
        this.lease = message.isInBlock() ? message.keep() : null;
        this.size = message.size();
        this.copy = lease == null ? message.toByteArray() : new byte[0];
    }

    public BlockingPeer sender() {
        return sender;
    }

    /** Returns the id that the sender chose, or else a unique id. */
    public UUID id() {
        return id;
    }

    /** Whether the sender awaits a {@link #reply}. */
    public boolean isRequest() {
        return isRequest;
    }

    public long size() {
        return size;
    }

    private boolean isLarge() {
        return size > copy.length;
    }

    /** Moves the bytes out of the pool, so that an unreceived message does not keep a closed context's memory. */
    synchronized void leavePool() {
        Lease pooled = lease;
        if (pooled == null) return;
        segment = nativeCopyOf(pooled.segment());
        lease = null;
        pooled.close();
    }

    private MemorySegment nativeCopyOf(MemorySegment bytes) {
        return Arena.ofAuto().allocate(size, Long.BYTES).copyFrom(bytes);
    }

    /** Returns the bytes, in native memory aligned to 8. After {@link #close} the memory may hold another message. */
    public synchronized MemorySegment segment() {
        checkOpen();
        if (segment == null) segment = lease != null ? lease.segment() : nativeCopyOf(MemorySegment.ofArray(copy));
        return segment;
    }

    /** Throws {@link IllegalStateException} for a message too large for an array. */
    public byte[] toByteArray() {
        checkOpen();
        return isLarge() ? segment().toArray(JAVA_BYTE) : copy.clone();
    }

    /** Returns a draft of the same bytes. A large message is not copied, so close it only once the draft is sent. */
    public Draft toDraft() {
        checkOpen();
        Lease pooled = lease;
        if (pooled != null) return new Draft().add(pooled);
        return isLarge() ? new Draft().add(segment()) : new Draft().add(copy);
    }

    private void checkOpen() {
        if (isClosed) throw new IllegalStateException("This message has been closed.");
    }

    public void reply(byte[] answer, Duration timeout) throws InterruptedException {
        reply(new Draft().add(answer), timeout);
    }

    /** Like {@link BlockingPeer#send}, with the draft as a {@link Draft#replyTo} this message. */
    public void reply(Draft answer, Duration timeout) throws InterruptedException {
        if (!isRequest) throw new IllegalStateException("This message is no request. Use sender().send.");
        try {
            sender.send(answer.shareable().replyTo(id), timeout);
        } finally {
            finish();
        }
    }

    private void finish() {
        if (!isFinished.getAndSet(true)) onFinished.run();
    }

    @Override
    public void close() {
        isClosed = true;
        if (lease != null) lease.close();
        finish();
    }

    @Override
    public String toString() {
        return "message of %d bytes from %s".formatted(size(), sender);
    }
}
