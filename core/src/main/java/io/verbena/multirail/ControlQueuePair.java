package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** An RC queue pair that carries a rail's control datagrams, with a slot for each of its sends and receives. */
final class ControlQueuePair {
    private static final int DEPTH = 16;

    final RcQueuePair pair;
    final MemorySegment memory;

    private final Rail rail;
    private final Region slots;
    private final Consumer<String> onBroken;
    private final int slotBytes;
    private long sent;
    private boolean isClosed;

    /** Throws {@link RdmaException} if the device or the pool has no room. */
    ControlQueuePair(Rail rail, Consumer<String> onBroken) {
        this.rail = rail;
        this.onBroken = onBroken;
        this.slotBytes = rail.device.adapter.path().port().mtu().bytes();
        this.slots = rail.device.allocate(2L * DEPTH * slotBytes);
        this.memory = slots.segment();
        try {
            this.pair = rail.device.newConnectedControlPair(DEPTH, this::onCompletion);
        } catch (RuntimeException failure) {
            rail.device.free(slots);
            throw failure;
        }
    }

    /** Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    void connect(QueuePairAddress peer) {
        rail.device.queues.markConnected(pair);
        pair.initialize();
        for (long slot = 0; slot < DEPTH; slot++) pair.tryReceive(slot * slotBytes, slots, slot * slotBytes, slotBytes);
        pair.connect(peer);
    }

    boolean hasRoom() {
        return pair.sendRoom() > 0;
    }

    /** Returns the offset of the next send's slot. There must be room. */
    long claim() {
        return (DEPTH + sent % DEPTH) * slotBytes;
    }

    void send(long at, long bytes) {
        try {
            if (pair.trySend(0, slots, at, bytes)) sent++;
        } catch (RdmaException refusal) {
            onBroken.accept(refusal.getMessage());
        }
    }

    private void onCompletion(Completion completion) {
        rail.channel.markReady();
        if (!completion.isSuccess()) {
            onBroken.accept(completion.explanation());
        } else if (completion.isReceive()) {
            long at = completion.id();
            if (completion.length() >= MultirailProtocol.HEADER_BYTES)
                rail.channel.onDatagram(rail, 0, memory, at, (int) completion.length());
            if (!isClosed) pair.tryReceive(at, slots, at, slotBytes);
        }
    }

    void close() {
        isClosed = true;
        rail.device.closePair(pair, () -> rail.device.free(slots));
    }
}
