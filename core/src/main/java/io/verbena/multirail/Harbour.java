package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.link.QueuePairs;
import io.verbena.site.Adapter;
import io.verbena.spi.LongMap;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.Region;
import io.verbena.verbs.SharedReceiveQueue;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.Set;

/** An endpoint's queues on one device, which all of its rails there share. */
final class Harbour implements CompletionHandler {
    private static final int RECEIVE_DEPTH = 2048;
    private static final int SEND_DEPTH = 128;
    private static final int DOOR_DEPTH = 256;
    private static final int PAIRS_PER_CHANNEL = 24;
    private static final int LEAST_DEPTH = 64;
    private static final int POLL_LIMIT = 64;
    private static final long RETIREMENT_NANOS = MILLISECONDS.toNanos(10);

    /** An RC pair gives up after half a second, and its rail is then paired anew. */
    private static final int RC_TIMEOUT = 14;

    final Hub hub;
    final Adapter adapter;
    final ControlPair door;
    final int sendDepth;

    private final Region region;
    private final MemorySegment memory;
    private final CompletionQueue completions;
    private final SharedReceiveQueue receives;
    private final QueuePairOptions pairOptions;
    private final LongMap<Strand> strands = new LongMap<>();
    private final LongMap<ControlPair> controls = new LongMap<>();
    private final Set<Runnable> retiring = new LinkedHashSet<>();
    private final int places;
    private int placesTaken;
    private boolean isDrained = true;

    Harbour(Hub hub, Adapter adapter) {
        this.hub = hub;
        this.adapter = adapter;
        checkAble(adapter);
        long capacity = adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY);
        int receiveDepth = adapter.fit(Math.min(RECEIVE_DEPTH, capacity / 4), Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        int doorDepth = adapter.fit(Math.min(DOOR_DEPTH, capacity / 8), Limit.QUEUE_DEPTH);
        sendDepth = adapter.fit(SEND_DEPTH, Limit.QUEUE_DEPTH);
        // Every request may end in an error at once, and the completion queue must hold them all.
        long wanted = (long) hub.options.maxChannels() * PAIRS_PER_CHANNEL + Wire.MOST_DOORS * (Wire.MOST_STRANDS + 1);
        places = (int) Math.min(wanted, (capacity - receiveDepth - 2L * doorDepth) / sendDepth);
        Deque<Runnable> undo = new ArrayDeque<>();
        try {
            region = adapter.domain.allocate((long) receiveDepth * Wire.MOST_FRAGMENT_BYTES, Access.LOCAL_WRITE);
            undo.push(region::close);
            completions = adapter.device.newCompletionQueue(receiveDepth + 2 * doorDepth + places * sendDepth);
            undo.push(completions::close);
            receives = adapter.domain.newSharedReceiveQueue(receiveDepth, 1);
            undo.push(receives::close);
            door = new ControlPair(this, completions, QueuePairs.optionsFor(adapter, hub.context.options()), doorDepth);
        } catch (RuntimeException failure) {
            undo.forEach(Runnable::run);
            throw failure;
        }
        memory = region.segment();
        controls.add(door.pair.number(), door);
        pairOptions = QueuePairs.optionsFor(adapter, hub.context.options())
                .timeout(RC_TIMEOUT)
                .sharedReceiveQueue(receives)
                .sendDepth(sendDepth)
                .sendPieces(2)
                .receiveDepth(0)
                .inlineBytes(0)
                .build();
        for (long slot = 0; slot < receiveDepth; slot++) postReceive(slot * Wire.MOST_FRAGMENT_BYTES);
        hub.loop.addSource(completions::join);
    }

    private static void checkAble(Adapter adapter) {
        Device device = adapter.device;
        if (device.supports(Capability.UD_QUEUE_PAIRS)
                && device.supports(Capability.SHARED_RECEIVE_QUEUES)
                && device.limit(Limit.PIECES) >= 2
                && device.limit(Limit.QUEUE_DEPTH) >= LEAST_DEPTH
                && device.limit(Limit.MESSAGE_BYTES) >= Wire.MOST_FRAGMENT_BYTES) return;
        throw new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "%s lacks UD queue pairs, shared receive queues, gather lists, queues of %d or messages of 4 KiB. Use another device."
                        .formatted(adapter, LEAST_DEPTH));
    }

    boolean hasUc() {
        return adapter.device.supports(Capability.UC_QUEUE_PAIRS);
    }

    private void postReceive(long offset) {
        receives.tryReceive(offset, region, offset, Wire.MOST_FRAGMENT_BYTES);
    }

    private void checkRoom() {
        if (placesTaken == places) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "%s has its limit of %d queue pairs. Raise maxChannels, or lower queuePairsPerRail."
                            .formatted(adapter, places));
        }
    }

    /** For one rail. Its sends and receives together take as much of the completion queue as a strand. */
    ControlPair newControlPair() {
        checkRoom();
        var control = new ControlPair(
                this, completions, QueuePairs.optionsFor(adapter, hub.context.options()), sendDepth / 2);
        controls.add(control.pair.number(), control);
        placesTaken++;
        return control;
    }

    void retire(ControlPair control) {
        controls.remove(control.pair.number());
        closeLater(() -> {
            control.close();
            placesTaken--;
        });
    }

    ConnectedQueuePair newPair(QueuePairType type) {
        checkRoom();
        return type == QueuePairType.UC
                ? adapter.domain.newUcQueuePair(completions, pairOptions)
                : adapter.domain.newRcQueuePair(completions, pairOptions);
    }

    void add(Strand strand) {
        strands.add(strand.pair.number(), strand);
        placesTaken++;
    }

    void retire(Strand strand) {
        strands.remove(strand.pair.number());
        closeLater(() -> {
            strand.close();
            placesTaken--;
        });
    }

    /** For what the device may still be using. A NIC also forgets the shared receives of a pair that is closed too soon. */
    void closeLater(Runnable closer) {
        retiring.add(closer);
        hub.loop
                .newTimer(() -> {
                    if (retiring.remove(closer)) closer.run();
                })
                .start(RETIREMENT_NANOS);
    }

    boolean isBusy() {
        return placesTaken > 0 || !isDrained;
    }

    int poll() {
        int polled = completions.poll(this, POLL_LIMIT);
        isDrained = polled < POLL_LIMIT;
        return polled;
    }

    @Override
    public void onCompletion(Completion completion) {
        if (ControlPair.isOfAny(completion)) {
            ControlPair control = controls.get(completion.queuePairNumber());
            if (control != null) control.onCompletion(completion);
            return;
        }
        Strand strand = strands.get(completion.queuePairNumber());
        if (strand != null) strand.rail.channel.onCompletion(strand, completion, memory);
        if (completion.isReceive()) postReceive(completion.id());
    }

    /** Its channels have ended. */
    void close() {
        door.close();
        retiring.forEach(Runnable::run);
        retiring.clear();
        receives.close();
        completions.close();
        region.close();
    }
}
