package io.verbena.provider.soft;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import io.verbena.internal.util.BiasedLock;
import io.verbena.internal.util.FieldHandles;
import io.verbena.provider.spi.PinnedBytes;
import io.verbena.provider.spi.QueuePairHandle;
import io.verbena.provider.spi.QueuePairSpec;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * The queues and the state of a software queue pair. The worker of the send completion queue guards the sending half,
 * and the worker of the receive completion queue guards the receiving half. A change by the user holds both locks.
 */
public abstract class SoftQueuePair implements QueuePairHandle {
    public record Arguments(SoftDevice device, int number, int domain, QueuePairSpec spec, Object owner) {}

    private static final VarHandle STATE = FieldHandles.handle(MethodHandles.lookup(), "state", QueuePairState.class);

    public final QueuePairType type;
    public final int domain;
    public final SoftSendQueue sends;
    public final ReceiveFiller receiver;

    protected final Worker sendWorker;
    protected final Worker receiveWorker;
    protected final BiasedLock sendLock;
    protected final BiasedLock receiveLock;

    private final SoftDevice device;
    private final int number;
    private final QueueSizes sizes;
    private final SoftReceiveQueue receives;
    private final AsyncEventEmitter events;
    private final Runnable release;
    private volatile QueuePairState state = QueuePairState.RESET;
    private QueuePairSettings settings = QueuePairSettings.NONE;

    @SuppressWarnings("this-escape") // The send queue and the receiver only store the reference.
    protected SoftQueuePair(Arguments arguments) {
        QueuePairSpec spec = arguments.spec;
        QueueSizes requested = spec.sizes();
        var sendCompletions = (SoftCompletionQueue) spec.sendCompletions();
        var receiveCompletions = (SoftCompletionQueue) spec.receiveCompletions();
        device = arguments.device;
        number = arguments.number;
        domain = arguments.domain;
        type = spec.type();
        events = new AsyncEventEmitter(device.events, arguments.owner);
        sendWorker = sendCompletions.worker;
        receiveWorker = receiveCompletions.worker;
        sendLock = sendWorker.lock;
        receiveLock = receiveWorker.lock;
        sizes = QueueSizes.of(
                requested.sendDepth(),
                requested.receiveDepth(),
                requested.sendPieces(),
                requested.receivePieces(),
                Math.min(requested.inlineBytes(), device.maxInlineBytes()));
        release = device.chargeCreation("make a queue pair", PinnedBytes.ofQueuePair(sizes));
        receives = spec.sharedReceives() instanceof SoftSharedReceiveQueue shared
                ? shared
                : new SoftReceiveQueue(domain, sizes.receiveDepth(), sizes.receivePieces());
        sends = new SoftSendQueue(this, device.regions, domain, sizes, sendCompletions);
        receiver = new ReceiveFiller(this, device.regions, receives, receiveCompletions);
    }

    /** Applies a change by the user, with both locks held. An implementation that throws must have changed nothing. */
    protected abstract void onModified(QueuePairState from, QueuePairState to);

    /** Schedules both halves to flush, after the device has failed the pair. The caller holds only one half's lock. */
    protected abstract void onError();

    /** Starts new requests, with the send lock held. Returns the first request whose data may still have to be read. */
    protected abstract long onSendsPosted();

    /**
     * Called when it is this pair's turn for a receive, after {@link ReceiveFiller#claim} found none. Any lock may be
     * held, or none.
     */
    protected abstract void onReceivePosted();

    /** Returns whether a message waits for a receive, and is not dropped. The constructor calls this. */
    protected boolean waitsForReceives() {
        return type == QueuePairType.RC;
    }

    /** Releases the provider's resources. Called after a reset, with both locks held. */
    protected abstract void onClosed();

    @Override
    public final int number() {
        return number;
    }

    @Override
    public final QueueSizes sizes() {
        return sizes;
    }

    @Override
    public final QueuePairState state() {
        return state;
    }

    public final QueuePairSettings settings() {
        return settings;
    }

    /** Returns the region in which a request of the peer lies, or null unless the key of a region or window allows it. */
    public final @Nullable SoftRegion findRemote(int key, long address, long length, int rights) {
        SoftRegion region = device.regions.find(key, domain, address, length, rights);
        SoftWindow window = region != null ? null : device.regions.windowOf(key);
        return window == null ? region : window.find(this, key, address, length, rights);
    }

    /** Executes a bind or an invalidation of this end. Returns false if it is not allowed. */
    public boolean tryExecuteLocal(WorkRequest request) {
        if (request.operation == WorkOpcodes.INVALIDATE_WINDOW) return tryInvalidate(request.immediate);
        SoftWindow window = device.regions.windowOf(request.remoteKey);
        return window != null && window.tryBind(this, request);
    }

    /** Returns false unless the key is that of a window which this queue pair may invalidate. */
    public final boolean tryInvalidate(int key) {
        SoftWindow window = device.regions.windowOf(key);
        return window != null && window.tryInvalidate(this, key);
    }

    /** Returns whether a pair in ERROR flushes its requests now. A simulated NIC does so only after a delay. */
    protected boolean isFlushDue() {
        return true;
    }

    /** Returns whether a shared receive that has yet to be flushed at a reset is lost, as on a NIC. */
    protected boolean losesUnflushedReceive() {
        return false;
    }

    @Override
    public final QueuePairAttributes query(QueuePairAttributes requested) {
        return settings.attributes();
    }

    @Override
    public final void modify(QueuePairState target, QueuePairAttributes changes) {
        device.onControlCall();
        withBothLocks(() -> change(target, changes));
    }

    private void change(QueuePairState target, QueuePairAttributes changes) {
        QueuePairState from = state();
        boolean hasFailed =
                from == QueuePairState.ERROR || (from == QueuePairState.SQE && target == QueuePairState.SQD);
        if (hasFailed && target != QueuePairState.RESET && target != QueuePairState.ERROR) {
            throw new IllegalStateException(
                    "The queue pair has just gone to %s, and cannot go to %s.".formatted(from, target));
        }
        QueuePairSettings before = settings;
        settings = target == QueuePairState.RESET ? QueuePairSettings.NONE : settings.with(changes);
        state = target;
        if (target == QueuePairState.RESET) {
            sends.reset();
            receiver.reset();
        }
        try {
            onModified(from, target);
        } catch (RuntimeException failure) {
            settings = before;
            state = from;
            throw failure;
        }
    }

    /** Taking two locks cannot deadlock, because the verbs layer serializes all changes on a device. */
    @SuppressWarnings("ReferenceEquality")
    private void withBothLocks(Runnable action) {
        BiasedLock.Ticket sending = sendLock.lock();
        BiasedLock.Ticket receiving = receiveWorker == sendWorker ? null : receiveLock.lock();
        try {
            action.run();
        } finally {
            if (receiving != null) receiveLock.unlock(receiving);
            sendLock.unlock(sending);
        }
    }

    /** Moves to ERROR on the device's initiative. The {@code cause} is null if a completion reports the failure. */
    public final void enterError(@Nullable EventType cause) {
        if (state() == QueuePairState.ERROR
                || (QueuePairState) STATE.getAndSet(this, QueuePairState.ERROR) == QueuePairState.ERROR) return;
        if (cause != null) raise(cause);
        onError();
    }

    /** Moves to SQE: a failed send stops only the sending half of an unreliable queue pair. */
    public final void enterSendError() {
        QueuePairState current = state; // Only the receiving half can change the state now, and only to ERROR.
        if (current != QueuePairState.ERROR) STATE.compareAndSet(this, current, QueuePairState.SQE);
    }

    public final void raise(EventType event) {
        events.raise(event);
    }

    @Override
    public final void postSends(WorkRequest[] requests, int count) {
        BiasedLock.Ticket ticket = sendLock.lock();
        try {
            if (state() == QueuePairState.RESET) return; // A concurrent reset or close discards all requests.
            long first = sends.end();
            if (first + count - sends.oldest() > sizes.sendDepth())
                throw new IllegalStateException(
                        "Two threads have posted to this queue pair at once. Let one at a time use it.");
            for (int i = 0; i < count; i++) sends.add(requests[i]);
            long unread = onSendsPosted();
            if (unread < sends.end()) sends.storeInlineData(Math.max(first, unread));
            sendWorker.afterPost();
        } finally {
            sendLock.unlock(ticket);
        }
    }

    @Override
    public final void postReceives(WorkRequest[] requests, int count) {
        BiasedLock.Ticket ticket = receiveLock.lock();
        try {
            if (state() == QueuePairState.RESET) return;
            receives.add(requests, count);
            if (state() == QueuePairState.ERROR && isFlushDue()) receiver.flush();
        } finally {
            receiveLock.unlock(ticket);
        }
    }

    @Override
    public final void postReceive(long tag, long address, long length, int key) {
        BiasedLock lock = receiveLock;
        SoftReceiveQueue queue = receives;
        BiasedLock.Ticket ticket = lock.lock();
        try {
            QueuePairState current = state();
            if (current != QueuePairState.RESET) queue.add(tag, address, length, key);
            if (current == QueuePairState.ERROR && isFlushDue()) receiver.flush();
        } finally {
            lock.unlock(ticket);
        }
    }

    @Override
    public final void close() {
        device.removeQueuePair(number);
        withBothLocks(() -> {
            change(QueuePairState.RESET, QueuePairAttributes.none());
            onClosed();
        });
        events.withdrawAll();
        release.run();
    }
}
