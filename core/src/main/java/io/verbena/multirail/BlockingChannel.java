package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.link.Driver;
import io.verbena.link.Promise;
import io.verbena.site.Bounds;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One channel of a {@link BlockingMultirailEndpoint}. Thread-safe. The n-th send of one end goes into the n-th buffer of the other.
 *
 * <p>A failure is an {@link RdmaException}, thrown or in the future: of kind {@code REFUSED} if the message is larger
 * than its buffer, and {@code EXHAUSTED} beyond {@link MultirailOptions#queueDepth} sends or receives at once. A transfer
 * cannot be taken back, so a timeout, an interrupt or a cancellation aborts the channel, which frees the lease's bytes.
 */
public final class BlockingChannel implements AutoCloseable {
    // Results come in these orders.
    final Queue<Promise<Long>> sends = new ArrayDeque<>();
    final Queue<Promise<Long>> receives = new ArrayDeque<>();

    private final Driver driver;
    private final Channel channel;
    private final Set<Promise<BlockingChannel>> awaitingEnd = new LinkedHashSet<>();
    private @Nullable Promise<BlockingChannel> connecting;
    private boolean isOver;

    BlockingChannel(Driver driver, Channel channel) {
        this.driver = driver;
        this.channel = channel;
    }

    public ConnectionState state() {
        return channel.state();
    }

    /** Why it is {@link ConnectionState#FAILED}. */
    public Optional<RdmaException> failure() {
        return channel.failure();
    }

    public ChosenPath path() {
        return channel.path().orElseThrow();
    }

    /** See {@link Channel#rails}. */
    public List<Rail> rails() {
        return channel.rails();
    }

    /** See {@link Channel#counters}. */
    public Counters counters() {
        return channel.counters();
    }

    /** Returns when every byte is in the peer's buffer. Send a {@link Lease#slice} for a part of a lease. */
    public void send(Lease message, Duration timeout) throws InterruptedException {
        beginSend(message, timeout).await();
    }

    /** The future gives the message's size. */
    public CompletableFuture<Long> sendAsync(Lease message, Duration timeout) {
        return beginSend(message, timeout).future();
    }

    /** Returns the size of the message that has filled the buffer. */
    public long receive(Lease buffer, Duration timeout) throws InterruptedException {
        return beginReceive(buffer, timeout).await();
    }

    public CompletableFuture<Long> receiveAsync(Lease buffer, Duration timeout) {
        return beginReceive(buffer, timeout).future();
    }

    private Promise<Long> beginSend(Lease message, Duration timeout) {
        return begin(sends, () -> channel.trySend(message.size(), message), "send", timeout);
    }

    private Promise<Long> beginReceive(Lease buffer, Duration timeout) {
        return begin(receives, () -> channel.tryReceive(0, buffer), "receive", timeout);
    }

    private Promise<Long> begin(Queue<Promise<Long>> queue, BooleanSupplier attempt, String what, Duration timeout) {
        return driver.begin(result -> {
            try {
                if (!attempt.getAsBoolean())
                    throw new RdmaException(
                            RdmaException.Kind.EXHAUSTED,
                            "The channel has its limit of %ss. Await one, or raise queueDepth.".formatted(what));
            } catch (RdmaException refusal) {
                result.fail(refusal);
                return;
            }
            queue.add(result);
            result.whenDone(() -> {
                if (result.failure() != null && queue.contains(result)) channel.abort();
            });
            result.after(
                    timeout,
                    () -> result.fail(new RdmaException(
                            RdmaException.Kind.TIMED_OUT,
                            "A %s on the %s did not end within %s, so the channel is closed. Check the peer, or allow longer."
                                    .formatted(what, channel, Bounds.time(timeout)))));
        });
    }

    void keepWhenConnected(Promise<BlockingChannel> promise) {
        connecting = promise;
        promise.whenDone(() -> {
            if (promise.failure() != null) channel.abort();
        });
    }

    void onConnected() {
        if (connecting != null) connecting.succeed(this);
    }

    void onDisconnected() {
        isOver = true;
        if (connecting != null) connecting.fail(channel.failure().orElseGet(() -> channel.closedBy("This end")));
        List.copyOf(awaitingEnd).forEach(promise -> promise.succeed(this));
    }

    /** Completes when the channel has ended in any way, and every send and receive has its result. */
    public CompletableFuture<BlockingChannel> ended() {
        return driver.locked(() -> isOver || driver.hasEnded()
                ? CompletableFuture.completedFuture(this)
                : awaitEnd().future());
    }

    private Promise<BlockingChannel> awaitEnd() {
        return driver.begin(promise -> {
            awaitingEnd.add(promise);
            promise.whenDone(() -> awaitingEnd.remove(promise));
        });
    }

    /** Closes at once. What has no result fails, and so does the peer's channel. */
    public void abort() {
        driver.run(channel::abort);
    }

    /** Closes gracefully, as {@link Channel#close} says, and waits for the end. An interrupt aborts. */
    @Override
    public void close() {
        Optional<Promise<BlockingChannel>> end = driver.locked(() -> {
            channel.close();
            return isOver || driver.hasEnded() ? Optional.empty() : Optional.of(awaitEnd());
        });
        try {
            if (end.isPresent()) end.get().await();
        } catch (InterruptedException _) {
            abort();
            Thread.currentThread().interrupt();
        } catch (RdmaException _) {
            // The endpoint has closed meanwhile, and this channel with it.
        }
    }

    @Override
    public String toString() {
        return channel.toString();
    }
}
