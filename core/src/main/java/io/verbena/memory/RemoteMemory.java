package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.Threads;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.LongFunction;

/**
 * Reads and writes the servers' regions by {@link GlobalAddress}, from any number of threads. It comes from {@link
 * MemoryNode#remoteMemory}, and ends with its node. The servers need do nothing for it.
 *
 * <p>Local bytes may lie in any memory. The node's region and buffers are used in place, and other memory is copied. Once a
 * call has returned or thrown, or its future has ended or been cancelled, Verbena no longer uses the call's buffers.
 *
 * <p>A call waits, within its timeout, while its server is not connected. If the connection breaks under a call, a read is
 * sent again. A write or an atomic is never sent twice: it fails with an {@link RdmaException} of kind {@code
 * DISCONNECTED}. After that, a timeout, an interrupt or a cancel, it may have taken effect or may still do so. Calls that
 * are under way together run in no particular order.
 *
 * <p>Once a server has restarted, calls to it throw {@link NodeRestartedException} until {@link #acceptRestart}.
 *
 * <p>The future of a read or a write gives the number of bytes. A byte outside the server's region fails the call with
 * {@link IndexOutOfBoundsException}.
 */
public final class RemoteMemory {
    private final SharedLane[] lanes;
    private final ServerRestarts restarts;
    private final List<Integer> servers;
    private final boolean[] isReached;

    private volatile boolean isClosed;

    /** @param openLane opens the lane with that index. If this constructor throws, it has closed them all */
    RemoteMemory(
            NodeResources resources, List<Integer> servers, IntFunction<Lane> openLane, Consumer<Throwable> onBroken) {
        this.restarts = new ServerRestarts(resources.membership.deployment().servers());
        this.servers = servers;
        this.isReached = new boolean[resources.membership.deployment().servers()];
        servers.forEach(server -> isReached[server] = true);
        boolean hasThreads = resources.contextState.platform.hasThreads();
        // A simulation has one thread, and must not depend on the number of processors.
        this.lanes = new SharedLane[hasThreads ? resources.options.sharedLanes() : 1];
        Deque<Runnable> undo = new ArrayDeque<>();
        try {
            for (int i = 0; i < lanes.length; i++) {
                Lane lane = openLane.apply(i);
                undo.push(lane::abort);
                lanes[i] = hasThreads
                        ? new BlockingSharedLane(lane, restarts, onBroken)
                        : new SimulatedSharedLane(lane, restarts);
                undo.push(lanes[i]::close);
            }
        } catch (RuntimeException failure) {
            undo.forEach(Runnable::run);
            throw failure;
        }
    }

    public byte[] read(long source, int length, Duration timeout) throws InterruptedException {
        byte[] bytes = newBytes(length);
        read(source, MemorySegment.ofArray(bytes), timeout);
        return bytes;
    }

    public CompletableFuture<byte[]> readAsync(long source, int length, Duration timeout) {
        byte[] bytes = newBytes(length);
        return transferAsync(Operation.READ, source, MemorySegment.ofArray(bytes), timeout, _ -> bytes);
    }

    private static byte[] newBytes(int length) {
        if (length < 0) throw new IllegalArgumentException("The length must be at least 0, not " + length + ".");
        return new byte[length];
    }

    /** Fills the whole target. */
    public void read(long source, MemorySegment target, Duration timeout) throws InterruptedException {
        checkWritable(target);
        if (interruptibleLaneTo(source, timeout).transferDirectly(Operation.READ, source, target)) return;
        MemorySegment shared = Threads.isConfined(target) ? onHeap(target.byteSize()) : target;
        await(RemoteCall.transfer(Operation.READ, source, shared, timeout, Long::valueOf));
        if (Threads.isConfined(target)) target.copyFrom(shared);
    }

    /** Throws {@link IllegalArgumentException} for a confined target, because another thread fills it. */
    public CompletableFuture<Long> readAsync(long source, MemorySegment target, Duration timeout) {
        checkFillableLater(target);
        return transferAsync(Operation.READ, source, target, timeout, Long::valueOf);
    }

    /** Does all reads of the batch as one call. */
    public void read(ReadBatch batch, Duration timeout) throws InterruptedException {
        var _ = interruptibleLaneTo(GlobalAddress.of(batch.node(), 0), timeout);
        RemoteRangeList wanted = batch.pieces;
        RemoteRangeList shared = wanted.copy();
        for (int i = 0; i < wanted.count; i++) {
            checkWritable(wanted.segments[i]);
            if (!Threads.isConfined(wanted.segments[i])) continue;
            shared.segments[i] = onHeap(wanted.lengths[i]);
            shared.offsets[i] = 0;
        }
        await(RemoteCall.read(batch.node(), shared, timeout));
        for (int i = 0; i < wanted.count; i++) {
            if (Threads.isConfined(wanted.segments[i]))
                MemorySegment.copy(shared.segments[i], 0, wanted.segments[i], wanted.offsets[i], wanted.lengths[i]);
        }
    }

    /** The batch may be changed as soon as this returns. Throws {@link IllegalArgumentException} for a confined target. */
    public CompletableFuture<Long> readAsync(ReadBatch batch, Duration timeout) {
        checkReached(batch.node());
        for (int i = 0; i < batch.pieces.count; i++) checkFillableLater(batch.pieces.segments[i]);
        return begin(RemoteCall.read(batch.node(), batch.pieces.copy(), timeout))
                .future();
    }

    public void write(long target, byte[] source, Duration timeout) throws InterruptedException {
        write(target, MemorySegment.ofArray(source), timeout);
    }

    public CompletableFuture<Long> writeAsync(long target, byte[] source, Duration timeout) {
        return writeAsync(target, MemorySegment.ofArray(source), timeout);
    }

    /** Writes the whole source, and returns once the bytes are in the server's region. */
    public void write(long target, MemorySegment source, Duration timeout) throws InterruptedException {
        if (interruptibleLaneTo(target, timeout).transferDirectly(Operation.WRITE, target, source)) return;
        await(RemoteCall.transfer(Operation.WRITE, target, readableByAll(source), timeout, Long::valueOf));
    }

    public CompletableFuture<Long> writeAsync(long target, MemorySegment source, Duration timeout) {
        return transferAsync(Operation.WRITE, target, readableByAll(source), timeout, Long::valueOf);
    }

    private <T> CompletableFuture<T> transferAsync(
            Operation operation, long address, MemorySegment local, Duration timeout, LongFunction<T> result) {
        if (!local.scope().isAlive()) throw new IllegalStateException("The segment has been freed.");
        Objects.requireNonNull(timeout);
        if (laneTo(address).transferDirectly(operation, address, local))
            return CompletableFuture.completedFuture(result.apply(local.byteSize()));
        return begin(RemoteCall.transfer(operation, address, local, timeout, result))
                .future();
    }

    /** Adds to eight aligned bytes, in their owner's byte order, and returns the old value. */
    public long fetchAndAdd(long address, long addend, Duration timeout) throws InterruptedException {
        return atomic(Operation.FETCH_AND_ADD, address, addend, 0, timeout);
    }

    public CompletableFuture<Long> fetchAndAddAsync(long address, long addend, Duration timeout) {
        return atomicAsync(Operation.FETCH_AND_ADD, address, addend, 0, timeout);
    }

    /** Like {@link #fetchAndAdd}. It has swapped if the old value is {@code expected}. */
    public long compareAndSwap(long address, long expected, long update, Duration timeout) throws InterruptedException {
        return atomic(Operation.COMPARE_AND_SWAP, address, update, expected, timeout);
    }

    public CompletableFuture<Long> compareAndSwapAsync(long address, long expected, long update, Duration timeout) {
        return atomicAsync(Operation.COMPARE_AND_SWAP, address, update, expected, timeout);
    }

    private long atomic(Operation operation, long address, long operand, long expected, Duration timeout)
            throws InterruptedException {
        OptionalLong old = interruptibleLaneTo(address, timeout).atomicDirectly(operation, address, operand, expected);
        return old.isPresent()
                ? old.getAsLong()
                : await(RemoteCall.atomic(operation, address, operand, expected, timeout));
    }

    private CompletableFuture<Long> atomicAsync(
            Operation operation, long address, long operand, long expected, Duration timeout) {
        Objects.requireNonNull(timeout);
        OptionalLong old = laneTo(address).atomicDirectly(operation, address, operand, expected);
        if (old.isPresent()) return CompletableFuture.completedFuture(old.getAsLong());
        return begin(RemoteCall.atomic(operation, address, operand, expected, timeout))
                .future();
    }

    /**
     * How many restarts of that server this handle has seen. If the number is the same after a series of calls as before,
     * all of them reached one run of the server, whatever other threads have accepted meanwhile.
     */
    public int restarts(int server) {
        checkReached(server);
        return restarts.seen(server);
    }

    /** Lets calls that begin from now on reach a server that has restarted. It does nothing for one that has not. */
    public void acceptRestart(int server) {
        checkReached(server);
        restarts.accept(server);
    }

    private void checkReached(int node) {
        if (node < 0 || node >= isReached.length || !isReached[node])
            throw new IllegalArgumentException(
                    "RemoteMemory reaches only the servers %s, not node %d.".formatted(servers, node));
    }

    /** A thread keeps to one lane, so that a write that it has given up cannot land after its next one. */
    private SharedLane laneTo(long address) {
        checkReached(GlobalAddress.node(address));
        return lanes.length == 1
                ? lanes[0]
                : lanes[(int) (Thread.currentThread().threadId() % lanes.length)];
    }

    /** A call that ends at once never waits, and a loop of such calls must still hear an interrupt. */
    private SharedLane interruptibleLaneTo(long address, Duration timeout) throws InterruptedException {
        Objects.requireNonNull(timeout);
        if (Thread.interrupted()) throw new InterruptedException();
        return laneTo(address);
    }

    <T> Promise<T> begin(RemoteCall<T> call) {
        if (isClosed) throw new IllegalStateException("This node is closed.");
        call.restarts = restarts.accepted(call.server());
        return laneTo(call.address).begin(call);
    }

    @SuppressWarnings("UnusedException") // The new exception says all that the old one does, with the caller's stack.
    private long await(RemoteCall<Long> call) throws InterruptedException {
        try {
            return begin(call).await();
        } catch (RdmaException failure) {
            if (failure.getCause() instanceof NodeRestartedException restarted)
                throw new NodeRestartedException(restarted.node());
            throw failure;
        }
    }

    private static void checkWritable(MemorySegment target) {
        if (target.isReadOnly()) throw new IllegalArgumentException("A read cannot land in a read-only segment.");
    }

    private static void checkFillableLater(MemorySegment target) {
        checkWritable(target);
        if (Threads.isConfined(target))
            throw new IllegalArgumentException(
                    "Only its own thread can fill a confined segment. Use the blocking read, or Arena.ofShared().");
    }

    /** Any thread that polls may copy a call's bytes, so those of a confined segment go through the heap. */
    private static MemorySegment readableByAll(MemorySegment source) {
        return Threads.isConfined(source) ? onHeap(source.byteSize()).copyFrom(source) : source;
    }

    private static MemorySegment onHeap(long bytes) {
        return MemorySegment.ofArray(new long[Math.toIntExact(Math.ceilDiv(bytes, Long.BYTES))])
                .asSlice(0, bytes);
    }

    void close() {
        isClosed = true;
        for (SharedLane lane : lanes) lane.close();
    }
}
