package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.transport.Lease;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A message that a {@link BlockingEndpoint} has received. Close it: a large one holds a buffer of the pool. Thread-safe. */
public final class ReceivedMessage implements AutoCloseable {
    private final BlockingPeer sender;
    private final UUID id;
    private final boolean isRequest;
    private final long size;
    /** A small message is on the heap, where forgetting to close it does no harm. */
    private final byte[] copy;

    private final @Nullable Lease lease;
    private @Nullable MemorySegment segment;
    private volatile boolean isClosed;

    ReceivedMessage(BlockingPeer sender, Message message) {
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

    /** The one that the sender chose, or else one that no other message has. */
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

    /** The bytes, in native memory that is aligned to 8. After {@link #close} they may be another message's. */
    public synchronized MemorySegment segment() {
        checkOpen();
        if (segment == null)
            segment = lease != null
                    ? lease.segment()
                    : Arena.ofAuto().allocate(size, Long.BYTES).copyFrom(MemorySegment.ofArray(copy));
        return segment;
    }

    /** Throws {@link IllegalStateException} for a message too large for an array. */
    public byte[] toByteArray() {
        checkOpen();
        return lease != null ? lease.segment().toArray(JAVA_BYTE) : copy.clone();
    }

    /** A draft of the same bytes, to pass them on. A large message is not copied, and may be closed once that is sent. */
    public Draft toDraft() {
        checkOpen();
        return lease != null ? new Draft().add(lease) : new Draft().add(copy);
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
        sender.send(answer.shareable().replyTo(id), timeout);
    }

    @Override
    public void close() {
        isClosed = true;
        if (lease != null) lease.close();
    }

    @Override
    public String toString() {
        return "message of %d bytes from %s".formatted(size(), sender);
    }
}
