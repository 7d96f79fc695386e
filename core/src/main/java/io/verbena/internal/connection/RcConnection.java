package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** One RC queue pair of a dock, kept alive. A frame is one SEND with an immediate. */
public final class RcConnection {
    /** Hears from the dock's poll. After {@link #onBroken} it hears nothing. */
    public interface Listener {
        /** The bytes are valid during the call. */
        void onFrame(MemorySegment memory, long offset, int length, int immediate);

        /** Requests complete in order, and each completion makes room. Listeners' tokens are positive. */
        void onCompleted(int token);

        /** May also come from within a call that posts. */
        void onBroken(String reason);
    }

    /** The token of a request that nobody waits for. */
    public static final int UNWATCHED = 0;

    public static final Listener NOBODY = new Listener() {
        @Override
        public void onFrame(MemorySegment memory, long offset, int length, int immediate) {}

        @Override
        public void onCompleted(int token) {}

        @Override
        public void onBroken(String reason) {}
    };

    private static final int PROBE = -1;

    private static final SendFlags INLINE_UNSIGNALED = SendFlags.INLINE.and(SendFlags.UNSIGNALED);
    private static final RemoteRegion NOWHERE = RemoteRegion.of(0, 0, 0);
    private static final long DRAIN_NANOS = MILLISECONDS.toNanos(1);
    private static final int MAX_DRAIN_WAITS = 1000;

    public final DeviceQueues dock;
    public final int inlineBytes;

    private final Connector mesh;
    private final RcQueuePair pair;
    private final int signalInterval;
    private final EventLoop.Timer keepAlive;
    private @Nullable RcBatch reads;
    private Listener listener;
    private Runnable onClosed = () -> {};
    private int unsignaled;
    private int mtu;
    private long keepAlives;
    private boolean hasHeard;
    private boolean isAdmitted;
    private boolean isUp;
    private boolean isClosed;

    /** Throws {@link RdmaException} if the device has no queue pair to give. */
    RcConnection(Connector mesh, DeviceQueues dock, Listener listener) {
        this.mesh = mesh;
        this.dock = dock;
        this.listener = listener;
        this.pair = dock.newPair();
        this.inlineBytes = pair.sizes().inlineBytes();
        this.signalInterval = Math.max(1, pair.sizes().sendDepth() / 2);
        this.keepAlive = mesh.loop.newTimer(this::keepAlive);
        dock.add(pair.number(), this);
    }

    QueuePairAddress address() {
        return pair.address();
    }

    /** Throws {@link RdmaException}, or for a wrong address {@link IllegalArgumentException}. */
    void connect(QueuePairAddress peer) {
        dock.admit();
        isAdmitted = true;
        pair.connect(peer);
        mtu = pair.address().mtu().min(peer.mtu()).bytes();
        isUp = true;
    }

    /** Once it is connected. */
    int mtu() {
        return mtu;
    }

    /** Sends a frame that fills a packet: some paths drop only those. */
    void probe() {
        send(PROBE, dock.region, DeviceQueues.FRAME_BYTES, mtu, 0);
    }

    /** Takes over a connection that has been established. */
    public void handTo(Listener successor) {
        listener = successor;
        hasHeard = true;
        keepAlive();
    }

    /** An empty WRITE is answered by the peer's device, so a peer that is alive but busy is not given up. */
    private void keepAlive() {
        if (!isUp) return;
        if (!hasHeard && hasRoom()) {
            keepAlives++;
            try {
                pair.tryWrite(UNWATCHED, dock.region, 0, 0, NOWHERE, 0);
            } catch (RdmaException failure) {
                fail(failure.getMessage());
            }
        }
        hasHeard = false;
        // Uneven, so that peers that came together do not stay in step.
        long quarter = mesh.options.peerTimeout().toNanos() / 4;
        keepAlive.start(mesh.contextState.platform.random().nextLong(quarter * 3 / 4, quarter));
    }

    public long keepAlives() {
        return keepAlives;
    }

    public boolean hasRoom() {
        return isUp && pair.sendRoom() > 0;
    }

    /** The memory is free at once. Like every post, it needs {@link #hasRoom}. */
    public void sendInline(Region region, long offset, int length, int immediate) {
        boolean isSignaled = ++unsignaled >= signalInterval;
        if (isSignaled) unsignaled = 0;
        post(UNWATCHED, region, offset, length, immediate, isSignaled ? SendFlags.INLINE : INLINE_UNSIGNALED);
    }

    /** The memory is the device's until the token comes back, or the connection has been retired. */
    public void send(int token, Region region, long offset, int length, int immediate) {
        unsignaled = 0;
        post(token, region, offset, length, immediate, SendFlags.SIGNALED);
    }

    private void post(int token, Region region, long offset, int length, int immediate, SendFlags flags) {
        dock.isBusy = dock.isPolled = true;
        try {
            pair.trySendWithImmediate(token, region, offset, length, immediate, flags);
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    public void read(int token, Region region, long offset, int length, long remoteAddress, int remoteKey) {
        if (reads == null) reads = pair.newSendBatch(1);
        dock.isBusy = dock.isPolled = true;
        reads.read(token, remoteAddress, remoteKey).add(region, offset, length);
        try {
            reads.tryPost();
        } catch (RdmaException failure) {
            fail(failure.getMessage());
        }
    }

    void onFrame(MemorySegment memory, long offset, int length, int immediate) {
        hasHeard = dock.isBusy = true;
        if (isUp) listener.onFrame(memory, offset, length, immediate);
    }

    void onCompleted(int token) {
        hasHeard = true;
        if (isUp) listener.onCompleted(token);
    }

    void onFailure(Completion completion) {
        if (!isUp) return;
        fail(
                completion.status() == Status.WR_FLUSH_ERR
                        ? "The peer has died, or has dropped the connection."
                        : completion.explanation());
    }

    private void fail(String reason) {
        if (!isUp) return;
        isUp = false;
        listener.onBroken(reason);
    }

    /** For whoever must remember this connection for as long as it lasts. */
    void whenClosed(Runnable action) {
        onClosed = action;
    }

    /**
     * Stops all work, and in a later tick closes the queue pair and runs {@code then}. From then on neither the device
     * nor the peer touches this connection's memory.
     */
    public void retire(Runnable then) {
        isUp = false;
        keepAlive.stop();
        if (!isAdmitted) close();
        if (!isClosed) QueuePairs.stop(pair);
        closeOnceDrained(then, MAX_DRAIN_WAITS);
    }

    /** A NIC forgets the shared receives of a pair that is closed before their completions have been polled. */
    private void closeOnceDrained(Runnable then, int waitsLeft) {
        mesh.loop
                .newTimer(() -> {
                    if (dock.isDrained() || waitsLeft == 0) {
                        close();
                        then.run();
                    } else {
                        closeOnceDrained(then, waitsLeft - 1);
                    }
                })
                .start(DRAIN_NANOS);
    }

    void close() {
        if (isClosed) return;
        isClosed = true;
        isUp = false;
        keepAlive.stop();
        dock.remove(pair.number(), isAdmitted);
        pair.close();
        onClosed.run();
    }
}
