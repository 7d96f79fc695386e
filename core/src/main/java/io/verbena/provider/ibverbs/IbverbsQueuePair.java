package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairAttributes.Name;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.internal.util.BiasedLock;
import io.verbena.provider.ibverbs.StructLayouts.QpAttributes;
import io.verbena.provider.ibverbs.StructLayouts.QpInit;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Wraps an {@code ibv_qp}. */
final class IbverbsQueuePair implements QueuePairHandle {
    private static final int MAX_INLINE_REQUEST = 4096;

    private final MemorySegment attributes = Arena.ofAuto().allocate(QpAttributes.SIZE, 8);
    private final MemorySegment init = Arena.ofAuto().allocate(QpInit.SIZE, 8);
    private final IbverbsDevice device;
    private final QueuePairSpec spec;
    private final long pointer;
    private final int number;
    private final QueueSizes sizes;
    private final SendRequestList sends;
    private final ReceiveRequestList receives;
    private volatile boolean hasFailed;

    IbverbsQueuePair(IbverbsDomain domain, QueuePairSpec spec, Object owner) {
        this.device = domain.device();
        this.spec = spec;
        QueueSizes asked = spec.sizes();
        pointer = create(domain.pointer(), Math.min(asked.inlineBytes(), MAX_INLINE_REQUEST));
        number = LibIbverbs.intAt(pointer + StructLayouts.Qp.NUMBER);
        sizes = QueueSizes.of(
                asked.sendDepth(),
                asked.receiveDepth(),
                asked.sendPieces(),
                asked.receivePieces(),
                init.get(JAVA_INT, QpInit.INLINE_BYTES));
        sends = new SendRequestList(
                device, pointer, sizes.sendPieces(), sizes.inlineBytes(), spec.type() == QueuePairType.UD);
        receives = new ReceiveRequestList(
                LibIbverbs.functionAt(device.context + StructLayouts.Context.POST_RECEIVE),
                pointer,
                sizes.receivePieces());
        device.owners.add(pointer, owner);
        device.queuePairs.add(number, this);
        if (spec.type() == QueuePairType.UD) device.udQueuePairs.add(this);
    }

    /** Retries with ever smaller inline sizes, because too large a size fails and no attribute gives the maximum. */
    private long create(long domain, int inlineBytes) {
        writeInitAttributes(init, spec.type(), spec.sizes(), inlineBytes);
        init.set(JAVA_LONG, QpInit.SEND_CQ, ((IbverbsCompletionQueue) spec.sendCompletions()).pointer);
        init.set(JAVA_LONG, QpInit.RECEIVE_CQ, ((IbverbsCompletionQueue) spec.receiveCompletions()).pointer);
        if (spec.sharedReceives() instanceof IbverbsSharedReceiveQueue shared)
            init.set(JAVA_LONG, QpInit.SRQ, shared.pointer);
        try {
            return device.library.create("ibv_create_qp", domain, init.address(), 0, 0);
        } catch (SystemCallException failure) {
            boolean mayBeTooLarge = failure.errno() == Errno.EINVAL || failure.errno() == Errno.ENOMEM;
            if (mayBeTooLarge && inlineBytes > 0)
                return create(domain, inlineBytes < 16 ? 0 : Integer.highestOneBit(inlineBytes - 1));
            throw IbverbsErrors.ofQueue(device.name(), "queue pairs", failure);
        }
    }

    private static void writeInitAttributes(MemorySegment init, QueuePairType type, QueueSizes sizes, int inlineBytes) {
        init.fill((byte) 0);
        init.set(JAVA_INT, QpInit.SEND_DEPTH, sizes.sendDepth());
        init.set(JAVA_INT, QpInit.RECEIVE_DEPTH, sizes.receiveDepth());
        init.set(JAVA_INT, QpInit.SEND_PIECES, sizes.sendPieces());
        init.set(JAVA_INT, QpInit.RECEIVE_PIECES, sizes.receivePieces());
        init.set(JAVA_INT, QpInit.INLINE_BYTES, inlineBytes);
        init.set(JAVA_INT, QpInit.TYPE, typeCode(type));
    }

    static int typeCode(QueuePairType type) {
        return switch (type) {
            case RC -> 2;
            case UC -> 3;
            case UD -> 4;
        };
    }

    /** Probes by creating a queue pair. A resource shortage counts as support, so that the real attempt reports it. */
    static boolean isSupported(IbverbsDevice device, QueuePairType type) {
        LibIbverbs library = device.library;
        long domain = library.call("ibv_alloc_pd", device.context, 0, 0);
        long queue = LibIbverbs.call(library.function("ibv_create_cq"), device.context, 2, 0, 0, 0, 0);
        try (Arena arena = Arena.ofConfined()) {
            if (domain == 0 || queue == 0) return true;
            MemorySegment init = arena.allocate(QpInit.SIZE, 8);
            writeInitAttributes(init, type, QueueSizes.of(1, 1, 1, 1, 0), 0);
            init.set(JAVA_LONG, QpInit.SEND_CQ, queue);
            init.set(JAVA_LONG, QpInit.RECEIVE_CQ, queue);
            library.destroy("ibv_destroy_qp", library.create("ibv_create_qp", domain, init.address(), 0, 0));
            return true;
        } catch (SystemCallException failure) {
            return failure.errno() != Errno.EOPNOTSUPP
                    && failure.errno() != Errno.EINVAL
                    && failure.errno() != Errno.ENOSYS;
        } finally {
            if (queue != 0) library.destroy("ibv_destroy_cq", queue);
            if (domain != 0) library.destroy("ibv_dealloc_pd", domain);
        }
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public QueueSizes sizes() {
        return sizes;
    }

    @Override
    public QueuePairState state() {
        return AttributeCodec.readState(query(AttributeCodec.STATE_BIT));
    }

    @Override
    public QueuePairAttributes query(QueuePairAttributes requested) {
        return AttributeCodec.read(query(AttributeCodec.maskOf(requested.names())), requested);
    }

    private MemorySegment query(int mask) {
        device.library.run("ibv_query_qp", pointer, attributes.fill((byte) 0).address(), mask, init.address());
        return attributes;
    }

    @Override
    public void modify(QueuePairState target, QueuePairAttributes changes) {
        if (target == QueuePairState.RESET) saveSharedReceiveCompletions();
        int mask = AttributeCodec.maskOf(changes.names());
        if (target == QueuePairState.SQD) {
            // If a step from SQD to SQD sets the state bit, Soft-RoCE drains again and meanwhile rejects the next step.
            mask = state() == QueuePairState.RTS
                    ? mask | AttributeCodec.NOTIFY_DRAINED_BIT
                    : mask & ~AttributeCodec.STATE_BIT;
        }
        AttributeCodec.write(target, changes, attributes.fill((byte) 0));
        // A reset rewrites the driver's queue indexes, which a racing post must not be using.
        BiasedLock.Ticket sending = sends.lock.lock();
        BiasedLock.Ticket receiving = receives.lock.lock();
        try {
            device.library.run("ibv_modify_qp", pointer, attributes.address(), mask, 0);
            hasFailed = target == QueuePairState.ERROR;
        } catch (SystemCallException failure) {
            throw changes.has(Name.ROUTE) ? IbverbsErrors.ofRoute(device.name(), changes.route(), failure) : failure;
        } finally {
            receives.lock.unlock(receiving);
            sends.lock.unlock(sending);
        }
    }

    /** Saves the completions of shared receives, which the driver would purge on a reset or destroy. */
    private void saveSharedReceiveCompletions() {
        if (spec.sharedReceives() == null) return;
        AttributeCodec.write(QueuePairState.ERROR, QueuePairAttributes.none(), attributes.fill((byte) 0));
        device.library.call("ibv_modify_qp", pointer, attributes.address(), AttributeCodec.STATE_BIT);
        ((IbverbsCompletionQueue) spec.receiveCompletions()).drainAndSave();
    }

    @Override
    public void postSends(WorkRequest[] requests, int count) {
        sends.postSends(requests, count);
    }

    @Override
    public void postReceives(WorkRequest[] requests, int count) {
        receives.postReceives(requests, count);
        if (hasFailed) flushReceives();
    }

    @Override
    public void postReceive(long tag, long address, long length, int key) {
        receives.postReceive(tag, address, length, key);
        if (hasFailed) flushReceives();
    }

    /** Called when a completion reports that one of this queue pair's requests has failed. */
    void onFailure() {
        if (hasFailed) return;
        hasFailed = true;
        flushReceives();
    }

    /** Enters ERROR again, because some drivers flush only on entry and would lose receives that are posted later. */
    private void flushReceives() {
        BiasedLock.Ticket ticket = receives.lock.lock();
        try (Arena arena = Arena.ofConfined()) {
            if (!receives.prepare(0) || spec.sharedReceives() != null) return;
            MemorySegment state = arena.allocate(QpAttributes.SIZE, 8);
            LibIbverbs.call(
                    device.library.function("ibv_query_qp"),
                    pointer,
                    state.address(),
                    AttributeCodec.STATE_BIT,
                    arena.allocate(QpInit.SIZE, 8).address(),
                    0,
                    0);
            hasFailed = AttributeCodec.readState(state) == QueuePairState.ERROR;
            if (hasFailed) device.library.call("ibv_modify_qp", pointer, state.address(), AttributeCodec.STATE_BIT);
        } finally {
            receives.lock.unlock(ticket);
        }
    }

    void awaitPost() {
        sends.lock.awaitHolder();
    }

    @Override
    public void close() {
        device.queuePairs.remove(number);
        sends.detach();
        receives.detach();
        saveSharedReceiveCompletions();
        device.library.destroy("ibv_destroy_qp", pointer);
        device.owners.remove(pointer);
        device.udQueuePairs.remove(this);
    }
}
