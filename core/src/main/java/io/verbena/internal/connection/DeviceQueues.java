package io.verbena.internal.connection;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.util.LongMap;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SharedReceiveQueue;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** An endpoint's queues on one device, which all of its connections there share. */
public final class DeviceQueues implements CompletionHandler {
    /** The size of a receive. It is no power of two, so that the buffers do not all fall on the same cache sets. */
    public static final int FRAME_BYTES = 8192 + 64;

    private static final int SEND_DEPTH = 32;
    private static final int MIN_SEND_DEPTH = 2;
    private static final int INLINE_BYTES = 256;
    private static final int POLL_LIMIT = 64;
    /** For connections that are being replaced, or are on their way out. */
    private static final int SPARE_PLACES = 16;

    public final Adapter adapter;
    /** Its first {@link #FRAME_BYTES} are anyone's, for an inline send. Zeros for probes, and the receives, follow. */
    public final Region region;

    public final MemorySegment memory;

    final HandshakeQueuePair welcome;
    /** Whether every poll looks here, or only a tick. */
    boolean isPolled;
    /** A frame has come or gone since the last tick. */
    boolean isBusy;

    private final MemorySegment readOnly;
    private final CompletionQueue completions;
    private final SharedReceiveQueue receives;
    private final QueuePairOptions pairOptions;
    private final LongMap<RcConnection> connections = new LongMap<>();
    private final int welcomeNumber;
    private final int maxAdmitted;
    private final boolean hasSpares;
    /** The one that was found last, since completions come in runs. */
    private @Nullable RcConnection last;

    private int lastNumber;
    private int admitted;
    private int connectionCount;
    private boolean isDrained = true;

    DeviceQueues(Connector mesh, Adapter adapter) {
        this.adapter = adapter;
        checkAble(adapter);
        Connector.Settings settings = mesh.settings;
        long capacity = adapter.device.limit(Limit.COMPLETION_QUEUE_CAPACITY);
        int receiveDepth =
                adapter.fit(Math.min(settings.receiveDepth(), capacity / 4), Limit.SHARED_RECEIVE_QUEUE_DEPTH);
        int welcomeDepth = adapter.fit(Math.min(HandshakeQueuePair.DEPTH, capacity / 8), Limit.QUEUE_DEPTH);
        // Every request may end in an error at once, and the completion queue must hold them all.
        long forSends = capacity - receiveDepth - 2L * welcomeDepth;
        int places = settings.maxPeers() + SPARE_PLACES;
        long depthForAll = Math.clamp(forSends / places, MIN_SEND_DEPTH, SEND_DEPTH);
        int sendDepth = adapter.fit(depthForAll, Limit.QUEUE_DEPTH);
        maxAdmitted = (int) Math.min(places, forSends / sendDepth);
        hasSpares = maxAdmitted > settings.maxPeers();
        Deque<Runnable> undo = new ArrayDeque<>();
        try {
            region = adapter.domain.allocate(offsetOf(receiveDepth), Access.LOCAL_WRITE);
            undo.push(region::close);
            completions = adapter.device.newCompletionQueue(receiveDepth + 2 * welcomeDepth + maxAdmitted * sendDepth);
            undo.push(completions::close);
            receives = adapter.domain.newSharedReceiveQueue(receiveDepth, 1);
            undo.push(receives::close);
            welcome = new HandshakeQueuePair(mesh, this, completions, welcomeDepth);
        } catch (RuntimeException failure) {
            undo.forEach(Runnable::run);
            throw failure;
        }
        memory = region.segment();
        readOnly = memory.asReadOnly();
        welcomeNumber = welcome.address().number();
        pairOptions = QueuePairs.optionsFor(adapter, mesh.options)
                .sharedReceiveQueue(receives)
                .sendDepth(sendDepth)
                .receiveDepth(0)
                .inlineBytes(INLINE_BYTES)
                .build();
        for (int slot = 0; slot < receiveDepth; slot++) postReceive(offsetOf(slot));
        mesh.loop.addSource(completions::join);
    }

    private static void checkAble(Adapter adapter) {
        boolean isAble = adapter.device.supports(Capability.UD_QUEUE_PAIRS)
                && adapter.device.supports(Capability.SHARED_RECEIVE_QUEUES)
                && adapter.device.limit(Limit.MESSAGE_BYTES) >= FRAME_BYTES;
        if (isAble) return;
        throw new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "%s lacks UD queue pairs, shared receive queues or messages of %d bytes. Use another device."
                        .formatted(adapter, FRAME_BYTES));
    }

    private static long offsetOf(int receiveSlot) {
        return (2L + receiveSlot) * FRAME_BYTES;
    }

    private void postReceive(long offset) {
        receives.tryReceive(offset, region, offset, FRAME_BYTES);
    }

    int poll() {
        int polled = completions.poll(this, POLL_LIMIT);
        isDrained = polled < POLL_LIMIT;
        return polled;
    }

    /** Whether the last poll left nothing. */
    boolean isDrained() {
        return isDrained;
    }

    @Override
    public void onCompletion(Completion completion) {
        int number = completion.queuePairNumber();
        if (number == welcomeNumber) {
            welcome.onCompletion(completion);
            return;
        }
        RcConnection connection = number == lastNumber ? last : find(number);
        long id = completion.id();
        if (!completion.isSuccess()) {
            if (connection != null) connection.onFailure(completion);
        } else if (connection != null) {
            if (completion.isReceive())
                connection.onFrame(readOnly, id, (int) completion.length(), completion.immediate());
            else connection.onCompleted((int) id);
        }
        if (completion.isReceive()) postReceive(id);
    }

    private @Nullable RcConnection find(int number) {
        last = connections.get(number);
        lastNumber = number;
        return last;
    }

    RcQueuePair newPair() {
        return adapter.domain.newRcQueuePair(completions, pairOptions);
    }

    void add(int number, RcConnection connection) {
        connections.add(number, connection);
        connectionCount++;
        find(number);
    }

    void remove(int number, boolean wasAdmitted) {
        connections.remove(number);
        connectionCount--;
        find(number);
        if (wasAdmitted) admitted--;
    }

    boolean hasConnections() {
        return connectionCount > 0;
    }

    /** Whether a new connection must wait for an old one to finish closing. */
    boolean isCrowded() {
        return hasSpares && admitted == maxAdmitted;
    }

    /** Claims a share of the completion queue for one more connection. */
    void admit() {
        if (admitted == maxAdmitted) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "%s has completion queues for only %d peers. Close some, or open another endpoint"
                            .formatted(adapter, maxAdmitted));
        }
        admitted++;
    }

    void close() {
        connections.values().forEach(RcConnection::close);
        welcome.close();
        receives.close();
        completions.close();
        region.close();
    }
}
