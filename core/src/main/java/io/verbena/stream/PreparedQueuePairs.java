package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.QueuePairOptions;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;

/** An endpoint's completion queues, and its pool of prepared queue pairs. */
final class PreparedQueuePairs {
    private static final int MAX_PIECES = 8;
    private static final int INLINE_BYTES = 512;

    /** A device's first completion queue is small, so that an endpoint with few streams costs little memory. */
    private static final int FIRST_SEATS = 8;

    private static final int MAX_SEATS = 64;

    /** Long enough for the handshake that has taken a pair to go first. */
    private static final long REFILL_DELAY_NANOS = MILLISECONDS.toNanos(1);

    private final EventLoop loop;
    private final StreamOptions options;
    private final ContextOptions contextOptions;
    private final Map<Adapter, Queue<StreamQueues.Seat>> prepared = new LinkedHashMap<>();
    private final EventLoop.Timer refill;
    private StreamQueues[] all = {};
    private int preparedCount;

    PreparedQueuePairs(EventLoop loop, StreamOptions options, ContextOptions contextOptions) {
        this.loop = loop;
        this.options = options;
        this.contextOptions = contextOptions;
        this.refill = loop.newTimer(this::refill);
    }

    /** Has pairs prepared on this device from now on. */
    Queue<StreamQueues.Seat> stock(Adapter adapter) {
        if (!refill.isRunning()) refill.start(REFILL_DELAY_NANOS);
        return prepared.computeIfAbsent(adapter, _ -> new ArrayDeque<>());
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException} if the device has none to give. */
    StreamQueues.Seat take(Adapter adapter) {
        StreamQueues.Seat ready = stock(adapter).poll();
        if (ready == null) return newSeat(adapter);
        preparedCount--;
        return ready;
    }

    int preparedCount() {
        return preparedCount;
    }

    /** One pair for each device at a time, so that traffic is not held up. */
    private void refill() {
        prepared.forEach((adapter, seats) -> {
            if (seats.size() >= options.preparedQueuePairs()) return;
            try {
                seats.add(newSeat(adapter));
                preparedCount++;
                refill.start(0);
            } catch (RdmaException | IllegalArgumentException _) {
                // The stream that finds none prepared tries for itself, and reports the cause.
            }
        });
    }

    private StreamQueues.Seat newSeat(Adapter adapter) {
        int seats = FIRST_SEATS;
        for (StreamQueues station : all) {
            if (!station.adapter.equals(adapter)) continue;
            if (station.hasRoom()) return station.newSeat();
            seats = MAX_SEATS;
        }
        var station = new StreamQueues(adapter, optionsOn(adapter), loop, seats);
        all = Arrays.copyOf(all, all.length + 1);
        all[all.length - 1] = station;
        return station.newSeat();
    }

    private QueuePairOptions optionsOn(Adapter adapter) {
        return QueuePairs.optionsFor(adapter, contextOptions)
                .sendDepth(adapter.fit(options.sendDepth(), Limit.QUEUE_DEPTH))
                .receiveDepth(adapter.fit(options.receiveDepth(), Limit.QUEUE_DEPTH))
                .sendPieces(adapter.fit(MAX_PIECES, Limit.PIECES))
                .inlineBytes(INLINE_BYTES)
                .readDepth(0)
                // Credits leave no receiver unready. One that is has broken the protocol.
                .rnrRetryCount(0)
                .build();
    }

    int poll() {
        int work = 0;
        for (StreamQueues station : all) work += station.poll(options.pollBatch());
        return work;
    }

    /** Every stream has given its pair up. */
    void close() {
        refill.stop();
        prepared.values().forEach(seats -> seats.forEach(StreamQueues.Seat::close));
        preparedCount = 0;
        for (StreamQueues station : all) station.close();
    }
}
