package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.util.LongMap;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An endpoint's queues on one device, which all of its rails there share. Only the door is made before a rail needs it. */
final class RailDevice implements CompletionHandler {
    private static final int RECEIVE_DEPTH = 2048;
    private static final int SEND_DEPTH = 128;
    private static final int PROBE_DEPTH = 64;
    private static final int PAIRS_PER_CHANNEL = 24;
    private static final int MIN_DEPTH = 64;
    private static final long RETIREMENT_NANOS = MILLISECONDS.toNanos(10);

    /** An RC pair gives up after half a second, and its rail is then paired anew. */
    private static final int RC_TIMEOUT = 14;

    final MultirailState shared;
    final Adapter adapter;
    final ControlQueuePair probePair;
    final int sendDepth;

    private final CompletionQueues completions;
    private final int receiveDepth;
    private final LongMap<DataQueuePair> dataPairs = new LongMap<>();
    private final LongMap<ControlQueuePair> controls = new LongMap<>();
    private final Set<Runnable> retiring = new LinkedHashSet<>();
    private @Nullable ReceiveBuffers receives;

    RailDevice(MultirailState shared, Adapter adapter) {
        this.shared = shared;
        this.adapter = adapter;
        checkAble(adapter);
        long capacity = adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY);
        int probeDepth = adapter.fit(Math.min(PROBE_DEPTH, capacity / 8), Limit.QUEUE_DEPTH);
        receiveDepth = adapter.fit(Math.min(RECEIVE_DEPTH, capacity / 4), Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        sendDepth = adapter.fit(SEND_DEPTH, Limit.QUEUE_DEPTH);
        long wanted = (long) shared.options.maxChannels() * PAIRS_PER_CHANNEL
                + MultirailProtocol.MAX_DEVICES * (MultirailProtocol.MAX_DATA_PAIRS + 1);
        int maxPairs = (int) Math.min(wanted, (capacity - receiveDepth) / sendDepth);
        completions = new CompletionQueues(adapter.device, shared.loop, receiveDepth, sendDepth, maxPairs);
        CompletionQueue doorQueue = adapter.device.newCompletionQueue(2 * probeDepth);
        try {
            probePair = new ControlQueuePair(
                    this, doorQueue, QueuePairs.optionsFor(adapter, shared.context.options()), probeDepth);
        } catch (RuntimeException failure) {
            doorQueue.close();
            throw failure;
        }
        controls.add(probePair.pair.number(), probePair);
        completions.addDoorQueue(doorQueue);
    }

    private static void checkAble(Adapter adapter) {
        Device device = adapter.device;
        if (device.supports(Capability.UD_QUEUE_PAIRS)
                && device.supports(Capability.SHARED_RECEIVE_QUEUES)
                && device.limit(Limit.PIECES) >= 2
                && device.limit(Limit.QUEUE_DEPTH) >= MIN_DEPTH
                && device.limit(Limit.MESSAGE_BYTES) >= MultirailProtocol.MAX_FRAGMENT_BYTES) return;
        throw new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "%s lacks UD queue pairs, shared receive queues, gather lists, queues of %d or messages of 4 KiB. Use another device."
                        .formatted(adapter, MIN_DEPTH));
    }

    boolean hasUc() {
        return adapter.device.supports(Capability.UC_QUEUE_PAIRS);
    }

    /** Throws {@link RdmaException} if the pool has no room for one more rail. */
    void checkRoomForRail() {
        long bytes = ControlQueuePair.bytesFor(adapter, sendDepth / 2);
        shared.queueMemory.add(bytes);
        shared.queueMemory.remove(bytes);
    }

    private ReceiveBuffers receives() {
        if (receives == null) receives = new ReceiveBuffers(adapter, shared.queueMemory, receiveDepth);
        return receives;
    }

    /** Throws {@link RdmaException} at the limit of queue pairs. */
    CompletionQueues.Entry completionsWithRoom() {
        return completions.withRoom();
    }

    /** For one rail. Its sends and receives together take as much of a completion queue as a strand. */
    ControlQueuePair newControlPair() {
        CompletionQueues.Entry entry = completions.withRoom();
        var control = new ControlQueuePair(
                this, entry.queue, QueuePairs.optionsFor(adapter, shared.context.options()), sendDepth / 2);
        controls.add(control.pair.number(), control);
        control.onClosed = entry::onPairClosed;
        entry.onPairOpened();
        return control;
    }

    void retire(ControlQueuePair control) {
        controls.remove(control.pair.number());
        closeLater(control::close);
    }

    ConnectedQueuePair newPair(QueuePairType type, CompletionQueue queue) {
        QueuePairOptions options = QueuePairs.optionsFor(adapter, shared.context.options())
                .timeout(RC_TIMEOUT)
                .sharedReceiveQueue(receives().queue)
                .sendDepth(sendDepth)
                .sendPieces(2)
                .receiveDepth(0)
                .inlineBytes(0)
                .build();
        return type == QueuePairType.UC
                ? adapter.domain.newUcQueuePair(queue, options)
                : adapter.domain.newRcQueuePair(queue, options);
    }

    void add(DataQueuePair dataPair) {
        dataPairs.add(dataPair.pair.number(), dataPair);
    }

    void retire(DataQueuePair dataPair) {
        dataPairs.remove(dataPair.pair.number());
        closeLater(dataPair::close);
    }

    /** For what the device may still be using. A NIC also forgets the shared receives of a pair that is closed too soon. */
    void closeLater(Runnable closer) {
        retiring.add(closer);
        shared.loop
                .newTimer(() -> {
                    if (retiring.remove(closer)) closer.run();
                })
                .start(RETIREMENT_NANOS);
    }

    boolean isBusy() {
        return completions.isBusy();
    }

    int poll(boolean includesIdle) {
        int polled = completions.poll(this, includesIdle);
        if (receives != null && !CompletionQueues.mayHaveMore(polled)) receives.onDrained();
        return polled;
    }

    @Override
    public void onCompletion(Completion completion) {
        if (ControlQueuePair.isOfAny(completion)) {
            ControlQueuePair control = controls.get(completion.queuePairNumber());
            if (control != null) control.onCompletion(completion);
            return;
        }
        DataQueuePair dataPair = dataPairs.get(completion.queuePairNumber());
        ReceiveBuffers buffers = receives();
        if (dataPair != null) dataPair.rail.channel.onCompletion(dataPair, completion, buffers);
        if (completion.isReceive()) buffers.repost(completion.id());
    }

    /** Its channels have ended. */
    void close() {
        probePair.close();
        retiring.forEach(Runnable::run);
        retiring.clear();
        if (receives != null) receives.close();
        completions.close();
    }
}
