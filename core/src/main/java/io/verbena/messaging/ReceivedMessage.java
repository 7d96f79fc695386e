package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.ContextState;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A message that a {@link BlockingEndpoint} has received. Close it when its work is done: a large message holds a
 * buffer of the pool, and {@link BlockingEndpoint#shutdown} waits for every message. Thread-safe.
 */
public final class ReceivedMessage implements AutoCloseable {
    private static final byte[] NO_BYTES = {};

    private final BlockingPeer sender;
    private final UUID id;
    /** It is null unless the message is a request. */
    private final InboundRequests.@Nullable Entry request;

    private final long size;
    /** A small message is on the heap, so that it takes nothing of the pool. */
    private final byte[] copy;

    private final Runnable onFinished;
    private final AtomicBoolean isFinished = new AtomicBoolean();
    private volatile @Nullable Lease lease;
    private @Nullable MemorySegment segment;
    private volatile boolean isClosed;
    private volatile boolean isAnswered;

    /** @param onFinished runs once, when the message has been closed or answered */
    ReceivedMessage(BlockingPeer sender, Message message, Runnable onFinished) {
        this.onFinished = onFinished;
        this.sender = sender;
        this.id = message.id();

        this.lease = message.isInBlock() ? message.keep() : null;
        this.size = message.size();
        this.copy = lease == null ? message.toByteArray() : NO_BYTES;
        this.request = message.isRequest() ? sender.calls.inbound.add(message, id) : null;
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
        return request != null;
    }

    /** See {@link Message#timeLeft}. Pass it on as the timeout of the requests that serving this one takes. */
    public Optional<Duration> timeLeft() {
        return request == null ? Optional.empty() : request.timeLeft();
    }

    /**
     * Whether nobody waits for a reply any more: the caller has cancelled, its deadline has passed, or the connection
     * has ended. The answer no longer changes once the request has been answered or closed.
     */
    public boolean isCancelled() {
        return request != null && request.isCancelled();
    }

    /** Completes, on a virtual thread, when the request {@link #isCancelled is cancelled}. It never does for another message. */
    public CompletableFuture<@Nullable Void> cancelled() {
        return request == null ? new CompletableFuture<>() : request.cancelled();
    }

    boolean isCancellationWatched() {
        return request != null && request.isWatched();
    }

    boolean isAnswered() {
        return isAnswered;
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
        segment = sender.nativeCopier.copyOf(pooled.segment());
        lease = null;
        pooled.close();
    }

    static void checkWritable(Lease buffer, ContextState contextState) {
        if (InternalAccess.block(buffer, contextState).segment().isReadOnly())
            throw new IllegalArgumentException("A message cannot land in read-only memory. Give a writable lease.");
    }

    /** Copies the bytes to the start of the buffer, unless they are there already, and refers to them there. */
    synchronized void moveTo(Lease buffer) {
        Lease pooled = lease;
        MemorySegment target = buffer.segment().asSlice(0, size);
        MemorySegment source = isLarge() ? segment() : MemorySegment.ofArray(copy);
        if (!source.equals(target)) target.copyFrom(source);
        lease = buffer.slice(0, size);
        segment = target;
        if (pooled != null) pooled.close();
    }

    /**
     * Returns the bytes, in native memory. They are aligned to 8, unless they lie in a buffer that the receiver gave.
     * After {@link #close} the memory may hold another message.
     */
    public synchronized MemorySegment segment() {
        checkOpen();
        if (segment == null)
            segment = lease != null ? lease.segment() : sender.nativeCopier.copyOf(MemorySegment.ofArray(copy));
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
        replyWithOwn(new Draft().add(answer), timeout);
    }

    /** Like {@link BlockingPeer#send}, with the draft as a {@link Draft#replyTo} this message. */
    public void reply(Draft answer, Duration timeout) throws InterruptedException {
        replyWithOwn(answer.shareable(), timeout);
    }

    /** Fails the caller's request at once, with the kind {@code SERVER_ERROR} and this reason. Nothing is sent for a request that {@link #isCancelled}, since the error could strike a retry with the same id. */
    public void replyError(String reason, Duration timeout) throws InterruptedException {
        if (isCancelled()) finish();
        else replyWithOwn(new Draft().errorReplyTo(id, reason), timeout);
    }

    /**
     * Replies without waiting, and closes this request afterwards. A caller without a deadline is waited for while it lives.
     * Returns false, and does neither, if nobody awaits a reply.
     */
    boolean tryAnswerAndClose(Draft own, long now) {
        long nanos = request == null || isAnswered ? 0 : request.nanosToAnswer(now);
        if (nanos > 0) sender.answer(this, asReply(own), Duration.ofNanos(nanos), now);
        return nanos > 0;
    }

    private Draft asReply(Draft own) {
        return (own.flags & RecordFormat.ERROR) != 0 ? own.id(id) : own.replyTo(id);
    }

    private void replyWithOwn(Draft answer, Duration timeout) throws InterruptedException {
        if (request == null) throw new IllegalStateException("This message is no request. Use sender().send.");
        try {
            sender.sendOwn(asReply(answer), timeout);
            isAnswered = true;
        } finally {
            finish();
        }
    }

    private void finish() {
        if (isFinished.getAndSet(true)) return;
        if (request != null) request.finish();
        onFinished.run();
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
