package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.QueuePairOptions;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;

/**
 * Opens the channels of an endpoint's streams, and keeps a few ready on each device, so that connecting need not make
 * one.
 */
final class PreparedQueuePairs {
    private static final int MAX_PIECES = 8;
    private static final int INLINE_BYTES = 512;
    private static final int LOCKED_MEMORY_PART = 32;

    /** A device's first completion queue is small, so that an endpoint with few streams costs little memory. */
    private static final int FIRST_QUEUE_PAIRS = 8;

    /** The delay lets the handshake that has just taken a queue pair go first. */
    private static final long REFILL_DELAY_NANOS = MILLISECONDS.toNanos(1);

    final DeviceQueueSet queues;

    private final StreamOptions options;
    private final ContextOptions contextOptions;
    private final Map<Adapter, Queue<VerbsFrameChannel>> prepared = new LinkedHashMap<>();
    private final EventLoop.Timer refill;
    private int preparedCount;

    PreparedQueuePairs(
            ContextState contextState, EventLoop loop, StreamOptions options, ContextOptions contextOptions) {
        long completions = (long) FIRST_QUEUE_PAIRS * (options.sendDepth() + options.receiveDepth());
        this.queues = new DeviceQueueSet(
                contextState, loop, new DeviceQueueSet.Sizes(completions, options.pollBatch(), 0, 0));
        this.options = options;
        this.contextOptions = contextOptions;
        this.refill = loop.newTimer(this::refill);
    }

    /** Starts to prepare queue pairs on this device, and returns those that are ready. */
    Queue<VerbsFrameChannel> prepareOn(Adapter adapter) {
        if (!refill.isRunning()) refill.start(REFILL_DELAY_NANOS);
        return prepared.computeIfAbsent(adapter, _ -> new ArrayDeque<>());
    }

    /** Returns a channel with its receives posted. Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    VerbsFrameChannel take(Adapter adapter, boolean isBrpc) {
        if (isBrpc) adapter.checkNotIwarp();
        VerbsFrameChannel channel = prepareOn(adapter).poll();
        if (channel != null) preparedCount--;
        if (channel != null && !channel.isOnPresentPath()) {
            channel.close(() -> {});
            channel = null;
        }
        if (channel == null) channel = newChannel(adapter);
        try {
            channel.leaseBuffers(options.blockBytes(), !isBrpc);
        } catch (RuntimeException | Error failure) {
            channel.close(() -> {});
            throw failure;
        }
        return channel;
    }

    int preparedCount() {
        return preparedCount;
    }

    /** Makes at most one queue pair per device in each run, so that traffic is not held up. */
    private void refill() {
        prepared.forEach((adapter, channels) -> {
            if (channels.size() >= options.preparedQueuePairs()) return;
            if (queues.on(adapter).isControlCallDeferred()) return;
            try {
                channels.add(newChannel(adapter));
                preparedCount++;
                refill.start(0);
            } catch (RdmaException | IllegalArgumentException _) {
                // The stream that finds none prepared tries for itself, and reports the cause.
            }
        });
    }

    private VerbsFrameChannel newChannel(Adapter adapter) {
        QueuePairOptions pairOptions = QueuePairs.optionsFor(adapter, contextOptions)
                .sendDepth(adapter.fit(options.sendDepth(), Limit.QUEUE_DEPTH))
                .receiveDepth(adapter.fit(
                        adapter.fitLocked(options.receiveDepth(), options.blockBytes(), LOCKED_MEMORY_PART),
                        Limit.QUEUE_DEPTH))
                .sendPieces(adapter.fit(MAX_PIECES, Limit.PIECES))
                .inlineBytes(INLINE_BYTES)
                .readDepth(0)
                // Credits ensure that a receive is always posted, so an RNR NAK means a broken protocol.
                .rnrRetryCount(0)
                .build();
        return new VerbsFrameChannel(queues.on(adapter), pairOptions, pairOptions.sendDepth() / 4);
    }

    /** Call this after every stream has closed its channel. */
    void close() {
        refill.stop();
        preparedCount = 0;
        queues.close();
    }
}
