package io.verbena.multirail;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.BlockingDriver;
import io.verbena.internal.runtime.ConnectionWaiters;
import io.verbena.internal.runtime.OrderedCompleter;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntPredicate;

/**
 * One channel of a {@link BlockingMultirailEndpoint}. Thread-safe. The n-th send of one end goes into the n-th buffer
 * of the other.
 *
 * <p>A failure is an {@link RdmaException}, thrown or in the future: of kind {@code REFUSED} if the message is larger
 * than its buffer, and {@code EXHAUSTED} beyond {@link MultirailOptions#queueDepth} sends or receives at once.
 *
 * <p>A lease is the caller's again when its call or future has ended in any way. A timeout, an interrupt or a
 * cancellation takes the transfer back, and the channel goes on as if it had never been made. The exception is a send
 * of which the peer may have a part: giving that up aborts the channel. The futures of sends complete in order, as do
 * those of receives.
 */
public final class BlockingChannel implements AutoCloseable {
    // The transfers that the channel has taken. Their results come in these orders.
    final Queue<Promise<Long>> sends = new ArrayDeque<>();
    final Queue<Promise<Long>> receives = new ArrayDeque<>();
    final ConnectionWaiters<BlockingChannel> waiters;

    private final BlockingDriver driver;
    private final Channel channel;
    private final OrderedCompleter sendOrder = new OrderedCompleter();
    private final OrderedCompleter receiveOrder = new OrderedCompleter();

    /** Whether the user has aborted the channel or been told of its lost sends, so that a close reports nothing. */
    private boolean isLossKnown;

    BlockingChannel(BlockingDriver driver, Channel channel) {
        this.driver = driver;
        this.channel = channel;
        this.waiters = new ConnectionWaiters<>(driver, this);
    }

    public ConnectionState state() {
        return channel.state();
    }

    /** Returns why the channel is {@link ConnectionState#FAILED}. */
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
        return beginSend(message, timeout).future(sendOrder);
    }

    /**
     * Returns the size of the message that has filled the buffer. The timeout is for the wait for a message: it is put
     * off while a message of this channel is arriving. After a failure the buffer may hold a part of a message.
     */
    public long receive(Lease buffer, Duration timeout) throws InterruptedException {
        return beginReceive(buffer, timeout).await();
    }

    public CompletableFuture<Long> receiveAsync(Lease buffer, Duration timeout) {
        return beginReceive(buffer, timeout).future(receiveOrder);
    }

    private Promise<Long> beginSend(Lease message, Duration timeout) {
        return driver.begin(result -> {
            if (!channel.trySend(message.size(), message)) throw queueFull("sends");
            sends.add(result);
            result.whenDone(() -> {
                if (!withdraw(result, sends, channel::withdrawSend)) channel.abort();
            });
            result.onTimeout(timeout, () -> onSendTimeout(result, timeout));
        });
    }

    private void onSendTimeout(Promise<Long> result, Duration timeout) {
        ChunkSender sender = channel.sender;
        // The result of a send that has arrived, or whose channel has ended, is about to be delivered.
        if (sender.reported + indexOf(result, sends) < sender.acknowledged || state().hasEnded()) return;
        String format = withdraw(result, sends, channel::withdrawSend)
                ? "A send on the %s did not end within %s, and was not sent. Check that the peer receives, or allow longer."
                : "A send on the %s did not end within %s, so the channel is closed. Check the peer, or allow longer.";
        result.fail(
                new RdmaException(RdmaException.Kind.TIMED_OUT, format.formatted(channel, OptionChecks.time(timeout))));
    }

    private Promise<Long> beginReceive(Lease buffer, Duration timeout) {
        return driver.begin(result -> {
            if (!channel.tryReceive(0, buffer)) throw queueFull("receives");
            receives.add(result);
            // A receive that cannot be withdrawn has had its keys revoked.
            result.whenDone(() -> withdraw(result, receives, channel::withdrawReceive));
            var deadline = new ReceiveDeadline(
                    channel,
                    timeout,
                    () -> result.fail(new RdmaException(
                            RdmaException.Kind.TIMED_OUT,
                            "A receive on the %s did not end within %s. Receive again, or check the peer."
                                    .formatted(channel, OptionChecks.time(timeout)))));
            result.whenDone(deadline::stop);
        });
    }

    private static RdmaException queueFull(String transfers) {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "The channel has its limit of %s. Await one, or raise queueDepth.".formatted(transfers));
    }

    /** Returns false if the channel still has the promise's transfer. */
    private static boolean withdraw(Promise<Long> result, Queue<Promise<Long>> queue, IntPredicate withdrawAt) {
        if (result.isDone() && result.failure() == null) return true;
        int index = indexOf(result, queue);
        return index < 0 || (withdrawAt.test(index) && queue.remove(result));
    }

    private static int indexOf(Promise<Long> result, Queue<Promise<Long>> queue) {
        return List.copyOf(queue).indexOf(result);
    }

    void succeedWhenConnected(Promise<BlockingChannel> promise) {
        waiters.awaitConnect(promise);
        promise.whenDone(() -> {
            if (promise.failure() != null) channel.abort();
        });
    }

    /** Completes when the channel has ended in any way, and every send and receive has its result. */
    public CompletableFuture<BlockingChannel> ended() {
        Promise<BlockingChannel> end = waiters.ended();
        if (end.isDone()) return CompletableFuture.completedFuture(this);
        // Passing through both completers puts this future behind those of all transfers.
        CompletableFuture<BlockingChannel> afterSends = end.future(sendOrder);
        CompletableFuture<BlockingChannel> ended = afterSends.handleAsync((_, _) -> this, receiveOrder);
        var _ = ended.whenComplete((_, _) -> afterSends.cancel(false));
        return ended;
    }

    /** Closes at once. What has no result fails, and so does the peer's channel. */
    public void abort() {
        driver.run(() -> {
            isLossKnown = true;
            channel.abort();
        });
    }

    /**
     * Closes gracefully, as {@link Channel#close} says, and waits for the end. An interrupt aborts.
     *
     * @throws RdmaException if sends were under way and the peer did not confirm them all. The channel is closed all
     *     the same
     */
    @Override
    public void close() {
        waiters.closeAndAwait(channel::close, channel::abort);
        Optional<RdmaException> loss = driver.locked(this::loss);
        if (loss.isEmpty()) return;
        driver.run(() -> isLossKnown = true);
        throw loss.get();
    }

    /** Returns the loss of sends that a close has to report. Hold the driver's lock. */
    Optional<RdmaException> loss() {
        return isLossKnown || channel.undelivered == 0 ? Optional.empty() : Optional.of(channel.notDelivered());
    }

    @Override
    public String toString() {
        return channel.toString();
    }
}
