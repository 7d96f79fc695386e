package io.verbena.internal.channel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.QueueSizes;
import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.ReceiveBatch;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendBatch;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Gives a {@link VerbsFrameChannel} on iWARP the three things that it has on InfiniBand and RoCE.
 *
 * <ul>
 *   <li>There are no immediates. So each SEND begins with a header, which has the tag and the sender's count of posted receives.
 *   <li>A SEND that finds no receive ends the connection. So no more frames are sent than the peer has posted receives.
 *   <li>A completion tells only that TCP has taken the bytes. So a READ follows each request that is to be reported. The peer's
 *       device answers it after all that came before, however busy the peer is.
 * </ul>
 *
 * <p>The READ fetches the low byte of the peer's count of receives. One byte cannot be torn, and is enough for 255 receives.
 */
final class IwarpFraming {
    /** The address (8 bytes) and key (4) of an end's count of receives, and that count (4). */
    static final int GREETING_BYTES = 16;

    private static final int HEADER_BYTES = 8;
    private static final int MAX_RECEIVES = 255;
    private static final int READ_DEPTH = 16;
    /** With so few credits, a transport may keep the rest for its acknowledgements, and wait. */
    private static final int FEW_CREDITS = 4;

    private static final long FIRST_REFRESH_NANOS = MICROSECONDS.toNanos(250);
    private static final long MAX_REFRESH_NANOS = MILLISECONDS.toNanos(100);
    private static final int CHECKS_PER_TIMEOUT = 4;

    // The layout of the region. The headers of the receives come first, and then those of the sends.
    private static final long OWN_COUNT = 0;
    private static final long PEERS_COUNT = 1;
    private static final long HEADERS = 8;

    private static final ValueLayout.OfInt WORD = JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN);

    /** A READ that is under way. It speaks for this many requests, the last of which has this id. */
    private static final class Read {
        int requests;
        long lastId;
        int framesSent;
    }

    /** The sizes as the channel's users see them. */
    final QueueSizes sizes;

    private final VerbsFrameSender channel;
    private final RcQueuePair pair;
    private final DeviceQueues queues;
    private final Region region;
    private final SendBatch sends;
    private final ReceiveBatch receives;
    private final Queue<Read> reads = new ArrayDeque<>();
    private final Queue<Read> spareReads = new ArrayDeque<>();
    private final EventLoop.Timer refresh;
    private final EventLoop.Timer roomNotice;
    private final EventLoop.Timer liveness;
    private @Nullable RemoteRegion peersCount;
    private int receivesPosted;
    private int peersReceives;
    private int framesSent;
    private int nextSendHeader;
    private int unreported;
    /** The requests since the last READ. */
    private int uncovered;

    private long lastId;
    private long refreshNanos = FIRST_REFRESH_NANOS;
    private int silentChecks;

    /** The queue pair has to have the {@link #optionsFor} this class. Throws {@link RdmaException} if the device has no room. */
    IwarpFraming(VerbsFrameSender channel, RcQueuePair pair, DeviceQueues queues) {
        QueueSizes real = pair.sizes();
        this.sizes = QueueSizes.of((real.sendDepth() - 1) / 2, real.receiveDepth(), real.sendPieces() - 1, 1, 0);
        this.channel = channel;
        this.pair = pair;
        this.queues = queues;
        this.sends = pair.newSendBatch(1);
        this.receives = pair.newReceiveBatch(1);
        this.refresh = queues.loop.newTimer(this::onRefreshDue);
        this.roomNotice = queues.loop.newTimer(() -> channel.listener().onRoom());
        this.liveness = queues.loop.newTimer(this::checkLiveness);
        // iWARP places a READ's response like a WRITE, so its target needs that right.
        this.region = queues.adapter.allocate(
                headerAt(sizes.receiveDepth() + sizes.sendDepth()),
                Access.LOCAL_WRITE,
                Access.REMOTE_READ,
                Access.REMOTE_WRITE);
    }

    /** Makes room for a READ after each request, and for the headers. */
    static QueuePairOptions optionsFor(Adapter adapter, QueuePairOptions wanted) {
        return wanted.toBuilder()
                .sendDepth(adapter.fit(2L * wanted.sendDepth() + 1, Limit.QUEUE_DEPTH))
                .receiveDepth(Math.min(wanted.receiveDepth(), MAX_RECEIVES))
                .sendPieces(adapter.fit(wanted.sendPieces() + 1L, Limit.PIECES))
                .receivePieces(2)
                .inlineBytes(0)
                .readDepth(READ_DEPTH)
                .rnrRetryCount(0)
                .build();
    }

    private static long headerAt(int index) {
        return HEADERS + (long) index * HEADER_BYTES;
    }

    byte[] greeting() {
        RemoteRegion own = region.remote();
        return ByteBuffer.allocate(GREETING_BYTES)
                .putLong(own.address() + OWN_COUNT)
                .putInt(own.key())
                .putInt(receivesPosted)
                .array();
    }

    void onGreeting(ByteBuffer greeting) {
        peersCount = RemoteRegion.of(greeting.getLong(), 1, greeting.getInt());
        onPeersReceives(greeting.getInt());
    }

    boolean hasGreeting() {
        return peersCount != null;
    }

    /** The counts wrap, and an older one may come after a newer one. */
    private void onPeersReceives(int count) {
        if (count - peersReceives <= 0) return;
        peersReceives = count;
        refreshNanos = FIRST_REFRESH_NANOS;
    }

    int room() {
        return Math.min(credits(), sizes.sendDepth() - unreported);
    }

    private int credits() {
        return peersReceives - framesSent;
    }

    boolean isIdle() {
        return unreported == 0;
    }

    /** Begins a SEND, to which the caller adds the frame's pieces before it calls {@link #post}. */
    SendRequest beginSend(int tag) {
        long header = headerAt(sizes.receiveDepth() + nextSendHeader);
        nextSendHeader = (nextSendHeader + 1) % sizes.sendDepth();
        region.segment().set(WORD, header, tag);
        region.segment().set(WORD, header + Integer.BYTES, receivesPosted);
        return sends.send(0).flags(SendFlags.UNSIGNALED).add(region, header, HEADER_BYTES);
    }

    /** Throws {@link RdmaException} if the driver refuses. */
    void post(long id, boolean isSignaled) {
        sends.tryPost();
        framesSent++;
        add(id, isSignaled || credits() <= FEW_CREDITS);
    }

    void ping(long id) {
        add(id, true);
    }

    private void add(long id, boolean isSignaled) {
        unreported++;
        uncovered++;
        lastId = id;
        if (isSignaled) read();
    }

    private void read() {
        queues.markBusy();
        pair.tryRead(0, region, PEERS_COUNT, 1, Objects.requireNonNull(peersCount), 0);
        Read read = spareReads.isEmpty() ? new Read() : spareReads.remove();
        read.requests = uncovered;
        read.lastId = lastId;
        read.framesSent = framesSent;
        reads.add(read);
        uncovered = 0;
    }

    /** Takes the completion of a READ, and tells the listener what that has shown. */
    void onReadEnded(FrameChannel.Listener listener) {
        Read read = reads.remove();
        spareReads.add(read);
        silentChecks = 0;
        unreported -= read.requests;
        // The count is at least the frames that were sent before the READ, so the nearest number with that low byte is
        // never too high.
        onPeersReceives(read.framesSent + ((region.segment().get(JAVA_BYTE, PEERS_COUNT) - read.framesSent) & 0xFF));
        if (credits() <= FEW_CREDITS && reads.isEmpty()) refresh.start(refreshNanos);
        if (read.requests > 0) listener.onCompleted(channel.onRequestEnded(read.lastId));
        else listener.onRoom();
    }

    /** The peer's next frame brings its count too, so asking is only for a peer that has nothing to say. */
    private void onRefreshDue() {
        refreshNanos = Math.min(2 * refreshNanos, MAX_REFRESH_NANOS);
        if (credits() <= FEW_CREDITS) readUnlessReading();
    }

    private void readUnlessReading() {
        try {
            if (channel.isUp && reads.isEmpty()) read();
        } catch (RdmaException failure) {
            channel.fail(failure.getMessage());
        }
    }

    /** TCP would wait for a dead peer for many minutes. A late check counts once, since this process may have paused. */
    void checkLiveness() {
        if (!channel.isUp) return;
        if (!reads.isEmpty() && ++silentChecks > CHECKS_PER_TIMEOUT) {
            queues.onControlCall();
            channel.stop();
            channel.fail(LivenessProbe.SILENT);
            return;
        }
        liveness.start(queues.contextState.peerTimeout.dividedBy(CHECKS_PER_TIMEOUT));
        readUnlessReading();
    }

    void postReceive(int index, Region buffer, long offset, long bytes) {
        receives.receive(index).add(region, headerAt(index), HEADER_BYTES).add(buffer, offset, bytes);
        receives.tryPost();
        region.segment().set(JAVA_BYTE, OWN_COUNT, (byte) ++receivesPosted);
    }

    /** Shows the listener the frame in a completed receive. */
    void deliver(Completion completion, MemorySegment buffer, FrameChannel.Listener listener) {
        if (completion.length() < HEADER_BYTES) {
            channel.fail("The peer has sent a frame without a header.");
            return;
        }
        long header = headerAt((int) completion.id());
        int creditsBefore = credits();
        onPeersReceives(region.segment().get(WORD, header + Integer.BYTES));
        // The listener hears of the new room from a timer, since the frame may make it close the channel.
        if (creditsBefore <= FEW_CREDITS && credits() > creditsBefore) roomNotice.start(0);
        listener.onFrame(
                buffer,
                0,
                (int) completion.length() - HEADER_BYTES,
                region.segment().get(WORD, header));
    }

    void stopTimers() {
        refresh.stop();
        roomNotice.stop();
        liveness.stop();
    }

    /** The queue pair has closed. */
    void close() {
        region.close();
    }
}
