package io.verbena.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

/** A lane on a testbed, with a record of all that its polls have found. */
class User implements LaneHandler {
    record Completed(int node, long id) {}

    record Atomic(int node, long id, long oldValue) {}

    record Immediate(int node, int value, long length) {}

    record Broken(int node) {}

    record Connected(int node, long generation) {}

    final MemoryNode node;
    final Lane lane;
    final MemorySegment region;
    final List<Object> events = new ArrayList<>();
    private final Testbed bed;
    private Runnable stopPolling;

    User(Testbed bed, MemoryNode node, Lane lane) {
        this.bed = bed;
        this.node = node;
        this.lane = lane;
        this.region = node.region();
        startPolling();
    }

    final void startPolling() {
        stopPolling = bed.keepPolling(() -> lane.poll(this, 16), lane::join);
    }

    final void stopPolling() {
        stopPolling.run();
    }

    long at(long offset) {
        return GlobalAddress.of(node.id(), offset);
    }

    /** Fills a range of the region with bytes that depend on the seed, and returns them. */
    byte[] fill(long offset, int length, long seed) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        MemorySegment.copy(bytes, 0, region, JAVA_BYTE, offset, length);
        return bytes;
    }

    byte[] bytes(long offset, long length) {
        return region.asSlice(offset, length).toArray(JAVA_BYTE);
    }

    /** Waits out back pressure. */
    void post(BooleanSupplier attempt) {
        var isTaken = new AtomicBoolean();
        bed.until(() -> isTaken.get() || (attempt.getAsBoolean() && !isTaken.getAndSet(true)));
    }

    /** Reads until a get ends within the call, because on shm the first ones may come before the region is mapped. */
    void awaitDirectAccess(long address) {
        long deadline = System.nanoTime() + Testbed.PATIENCE.toNanos();
        while (lane.get(0, region, region.byteSize() - 1, 1, address) != Outcome.DONE) {
            assertThat(System.nanoTime() - deadline)
                    .as("a get was done in time")
                    .isNegative();
            expect(new Completed(GlobalAddress.node(address), 0));
        }
    }

    /** The next events. */
    List<Object> take(int count) {
        bed.until(() -> events.size() >= count);
        List<Object> taken = List.copyOf(events.subList(0, count));
        events.subList(0, count).clear();
        return taken;
    }

    void expect(Object... expected) {
        assertThat(take(expected.length)).containsExactly(expected);
    }

    OperationFailure failure() {
        return (OperationFailure) take(1).getFirst();
    }

    @Override
    public void onCompleted(int from, long id) {
        events.add(new Completed(from, id));
    }

    @Override
    public void onAtomic(int from, long id, long oldValue) {
        events.add(new Atomic(from, id, oldValue));
    }

    @Override
    public void onImmediate(int from, int value, long length) {
        events.add(new Immediate(from, value, length));
    }

    @Override
    public void onFailed(OperationFailure failure) {
        events.add(failure);
    }

    @Override
    public void onBroken(int from, RdmaException cause) {
        events.add(new Broken(from));
    }

    @Override
    public void onConnected(int from, long generation) {
        events.add(new Connected(from, generation));
    }
}
