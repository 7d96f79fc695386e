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
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.PostRejectedException;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Wraps an {@code ibv_qp}. */
final class IbverbsQueuePair implements QueuePairHandle {
    private static final int MAX_INLINE_REQUEST = 4096;

    /** The last call that the connection manager has made with this queue pair on iWARP. */
    volatile @Nullable IwarpCall iwarpCall;

    private final MemorySegment attributes = Arena.ofAuto().allocate(QpAttributes.SIZE, 8);
    private final MemorySegment init = Arena.ofAuto().allocate(QpInit.SIZE, 8);
    private final IbverbsDevice device;
    private final QueuePairSpec spec;
    private final long pointer;
    private final int number;
    private final QueueSizes sizes;
    private final SendRequestList sends;
    private final ReceiveRequestList receives;
    private final IbverbsCompletionQueue sendCompletions;
    private final IbverbsCompletionQueue receiveCompletions;
    private volatile boolean hasFailed;

    /** The state that was last asked for, which stands in for a query on a driver that has none. */
    private QueuePairState lastState = QueuePairState.RESET;

    private boolean wasReset;

    IbverbsQueuePair(IbverbsDomain domain, QueuePairSpec spec, Object owner) {
        this.device = domain.device();
        this.spec = spec;
        this.sendCompletions = (IbverbsCompletionQueue) spec.sendCompletions();
        this.receiveCompletions = (IbverbsCompletionQueue) spec.receiveCompletions();
        QueueSizes asked = spec.sizes();
        pointer = create(domain.pointer(), device.isMana() ? 0 : Math.min(asked.inlineBytes(), MAX_INLINE_REQUEST));
        number = LibIbverbs.intAt(pointer + StructLayouts.Qp.NUMBER);
        sizes = QueueSizes.of(
                asked.sendDepth(),
                asked.receiveDepth(),
                asked.sendPieces(),
                asked.receivePieces(),
                device.isMana() ? 0 : init.get(JAVA_INT, QpInit.INLINE_BYTES));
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

    /** Retries with ever smaller inline sizes, because too large a size fails and no attribute gives the maximum. Any failure may mean that, since Broadcom's driver leaves errno as it was. */
    private long create(long domain, int inlineBytes) {
        writeInitAttributes(init, spec.type(), spec.sizes(), inlineBytes);
        init.set(JAVA_LONG, QpInit.SEND_CQ, sendCompletions.pointer);
        init.set(JAVA_LONG, QpInit.RECEIVE_CQ, receiveCompletions.pointer);
        if (spec.sharedReceives() instanceof IbverbsSharedReceiveQueue shared)
            init.set(JAVA_LONG, QpInit.SRQ, shared.pointer);
        try {
            return device.library.create("ibv_create_qp", domain, init.address(), 0, 0);
        } catch (SystemCallException failure) {
            if (inlineBytes > 0) return create(domain, inlineBytes < 16 ? 0 : Integer.highestOneBit(inlineBytes - 1));
            QueueSizes asked = spec.sizes();
            QueueSizes tried = QueueSizes.of(
                    asked.sendDepth(), asked.receiveDepth(), asked.sendPieces(), asked.receivePieces(), 0);
            if (!IbverbsErrors.isShortage(failure)
                    && TrialQueuePair.works(device.library, device.context, spec.type(), _ -> {}))
                throw IbverbsErrors.ofSizes(device.name(), tried, failure);
            throw IbverbsErrors.ofQueue(device.name(), "queue pairs", PinnedBytes.ofQueuePair(tried), failure);
        }
    }

    static void writeInitAttributes(MemorySegment init, QueuePairType type, QueueSizes sizes, int inlineBytes) {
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
        if (device.isMana()) return hasFailed ? QueuePairState.ERROR : lastState;
        return AttributeCodec.readState(query(AttributeCodec.STATE_BIT));
    }

    @Override
    public QueuePairAttributes query(QueuePairAttributes requested) {
        if (device.isMana()) return requested;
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
            setFailed(target == QueuePairState.ERROR);
            wasReset = target == QueuePairState.RESET && (wasReset || lastState != QueuePairState.RESET);
            lastState = target;
        } catch (SystemCallException failure) {
            if (wasReset && target == QueuePairState.INIT && failure.errno() == Errno.EINVAL)
                throw IbverbsErrors.ofReuse(device.name(), failure);
            throw changes.has(Name.ROUTE) ? IbverbsErrors.ofRoute(device.name(), changes.route(), failure) : failure;
        } finally {
            receives.lock.unlock(receiving);
            sends.lock.unlock(sending);
        }
        if (hasFailed) announceSoftwareFlush();
    }

    private void setFailed(boolean isFailed) {
        hasFailed = sends.mayBlock = receives.mayBlock = isFailed;
    }

    /** Azure's mana flushes only within a poll, and raises no event for that. */
    private void announceSoftwareFlush() {
        if (!device.isMana()) return;
        sendCompletions.raiseEvent();
        receiveCompletions.raiseEvent();
    }

    /** Saves the completions of shared receives, which the driver would purge on a reset or destroy. */
    private void saveSharedReceiveCompletions() {
        if (spec.sharedReceives() == null) return;
        AttributeCodec.write(QueuePairState.ERROR, QueuePairAttributes.none(), attributes.fill((byte) 0));
        device.library.call("ibv_modify_qp", pointer, attributes.address(), AttributeCodec.STATE_BIT);
        receiveCompletions.drainAndSave();
    }

    @Override
    public void postSends(WorkRequest[] requests, int count) {
        try {
            sends.postSends(requests, count);
        } catch (PostRejectedException rejection) {
            checkRefusedForFailure(rejection);
            for (int i = rejection.accepted; i < count; i++) sendCompletions.addFlushed(requests[i].tag, number);
        }
    }

    @Override
    public void postReceives(WorkRequest[] requests, int count) {
        try {
            receives.postReceives(requests, count);
        } catch (PostRejectedException rejection) {
            checkRefusedForFailure(rejection);
            for (int i = rejection.accepted; i < count; i++) receiveCompletions.addFlushed(requests[i].tag, number);
        }
        if (hasFailed) flushReceives();
    }

    @Override
    public void postReceive(long tag, long address, long length, int key) {
        try {
            receives.postReceive(tag, address, length, key);
        } catch (PostRejectedException rejection) {
            checkRefusedForFailure(rejection);
            receiveCompletions.addFlushed(tag, number);
        }
        if (hasFailed) flushReceives();
    }

    /** Rethrows unless the pair has failed. Azure's mana then refuses the requests that other drivers flush. */
    private void checkRefusedForFailure(PostRejectedException rejection) {
        if (!device.isMana()) throw rejection;
        // The driver may know of the failure from a completion that has been fetched, and not yet read.
        sendCompletions.drainAndSave();
        receiveCompletions.drainAndSave();
        if (!hasFailed) throw rejection;
    }

    /** Called when a completion reports that one of this queue pair's requests has failed. */
    void onFailure() {
        if (hasFailed) return;
        setFailed(true);
        flushReceives();
        announceSoftwareFlush();
    }

    /** Enters ERROR again, because some drivers flush only on entry and would lose receives that are posted later. */
    private void flushReceives() {
        if (device.isMana()) return;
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
            setFailed(AttributeCodec.readState(state) == QueuePairState.ERROR);
            if (hasFailed) device.library.call("ibv_modify_qp", pointer, state.address(), AttributeCodec.STATE_BIT);
        } finally {
            receives.lock.unlock(ticket);
        }
    }

    @Override
    public boolean wouldCloseBlock() {
        IwarpCall call = iwarpCall;
        return call != null && !call.released.isDone();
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
