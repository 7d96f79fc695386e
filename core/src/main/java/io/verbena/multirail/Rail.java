package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.Route;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.CacheLines;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.verbs.QueuePairAddress;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One path of a channel, between a device here and a device of the peer. Any thread may call its methods. */
public final class Rail {
    /** After this many timeouts in a row a rail is dropped, if another is up. */
    private static final int TIMEOUTS_TO_DROP = 3;

    /** After this many timeouts in a row the last rail gets new queue pairs. */
    private static final int TIMEOUTS_TO_RENEW = 6;

    // A dropped rail is held down. The time doubles whenever the rail is dropped again without delivering a chunk.
    private static final long MIN_HOLD_DOWN_NANOS = MILLISECONDS.toNanos(100);
    private static final long MAX_HOLD_DOWN_NANOS = SECONDS.toNanos(10);

    private static final long MIN_CHUNKS_PER_WINDOW = 4;

    static final CounterSchema<Rail> COUNTERS = CounterSchema.<Rail>empty()
            .count("chunks.sent", "Chunks sent", it -> it.sent)
            .count("chunks.acknowledged", "Chunks that the peer has acknowledged", it -> it.acknowledged)
            .count("chunks.resent", "Chunks sent again", it -> it.resent)
            .count("chunks.duplicates", "Chunks that arrived again", it -> it.duplicates)
            .count("timeouts", "Retransmission timeouts", it -> it.timeouts)
            .count("drops", "Times that the rail was taken out of use", it -> it.drops)
            .count("windows.bound", "Memory windows bound for the peer", it -> it.windowsBound)
            .level("chunks.pending", "Chunks sent and not yet acknowledged", it -> it.pending)
            .level("round_trip_nanos", "The smoothed round-trip time, in nanoseconds", it -> it.rtt.smoothedNanos())
            .level("timeout_nanos", "The retransmission timeout, in nanoseconds", it -> it.rtt.timeoutNanos())
            .level("window_bytes", "The congestion window", it -> it.congestion.windowBytes())
            .level("chunk_bytes", "The present size of a chunk", Rail::chunkBytes);

    final Channel channel;
    final RailDevice device;

    /** The index of the caller's device times 8, plus the index of the listener's. Both ends use the same id. */
    final int id;

    final int localIndex;
    final int remoteIndex;
    final RailHandshake handshake;
    final RttEstimator rtt;

    CongestionWindow congestion = new CongestionWindow();
    ChunkSizer sizer;

    long bytesInFlight;

    // How many chunks have arrived since this rail's last report, and whether a report is due now.
    int unreported;
    boolean isReportDue;

    long duplicates;
    long windowsBound;

    private final EventLoop.Timer timer;
    private final String name;
    private volatile boolean isUp;
    private long serial;
    private int lastPairIndex;
    private long progressAt;
    private long timedOutAt;
    private long droppedAt;
    private long holdDownNanos;
    private int timeoutsInARow;
    private long sent;
    private long acknowledged;
    private long resent;
    private long timeouts;
    private long pending;
    private long drops;

    /** Makes a rail whose control datagrams go over UD, at first to the peer's probe queue pair. */
    Rail(Channel channel, RailDevice device, int id, Route route, int probePair, int mtu) {
        this(
                channel,
                device,
                id,
                route.destinationGid().map(Rail::nameOf).orElse("LID " + route.destinationLid()),
                rail -> new DatagramRailHandshake(rail, new DatagramRailControl(rail, route, probePair), mtu));
    }

    /** Makes a rail whose control datagrams go over RC. */
    Rail(Channel channel, RailDevice device, int id, QueuePairAddress peerPort) {
        this(
                channel,
                device,
                id,
                nameOf(peerPort.gid()),
                rail -> new DatagramRailHandshake(
                        rail,
                        new ConnectedRailControl(rail, peerPort.gid()),
                        peerPort.mtu().min(device.adapter.path().port().mtu()).bytes()));
    }

    Rail(Channel channel, RailDevice tcp, Sockets.Channel socket) {
        this(
                channel,
                tcp,
                MultirailProtocol.TCP_RAIL,
                socket.remoteAddress().getHostAddress(),
                rail -> new TcpRailHandshake(rail, socket));
    }

    private Rail(Channel channel, RailDevice device, int id, String peer, Function<Rail, RailHandshake> handshakes) {
        this.channel = channel;
        this.device = device;
        this.id = id;
        int callerIndex = id / MultirailProtocol.MAX_DEVICES;
        int listenerIndex = isOnTcp() ? MultirailProtocol.TCP_INDEX : id % MultirailProtocol.MAX_DEVICES;
        this.localIndex = channel.isCaller ? callerIndex : listenerIndex;
        this.remoteIndex = channel.isCaller ? listenerIndex : callerIndex;
        this.handshake = handshakes.apply(this);
        this.rtt = new RttEstimator(channel.shared.options);
        this.sizer = newSizer();
        this.timer = channel.shared.loop.newTimer(this::onTimer);
        this.name = device.adapter + " to " + peer;
    }

    boolean isOnTcp() {
        return id == MultirailProtocol.TCP_RAIL;
    }

    private boolean isOnUdp() {
        return device.adapter.kind == Adapter.Kind.UDP;
    }

    private static String nameOf(Gid gid) {
        return gid.isIpv4() ? gid.toInetAddress().getHostAddress() : gid.toString();
    }

    private ChunkSizer newSizer() {
        return new ChunkSizer(
                handshake.mtu,
                device.adapter.fit(channel.shared.options.chunkBytes(), Limit.MESSAGE_BYTES),
                isOnUdp() ? ChunkSizer.CHUNKS_PER_LOSS_ON_UDP : ChunkSizer.CHUNKS_PER_LOSS_ON_NIC);
    }

    /** Returns the name of this end's device. */
    public String device() {
        return device.adapter.toString();
    }

    /** Returns whether the rail carries chunks. A dropped rail comes up again when it answers a probe. */
    public boolean isUp() {
        return isUp;
    }

    /**
     * Returns the rail's share of {@link Channel#counters}, and {@code window_bytes}, {@code chunk_bytes}, {@code drops} and {@code windows.bound}.
     */
    public Counters counters() {
        return COUNTERS.of(this);
    }

    /**
     * Returns the next queue pair in round-robin order that has room for a chunk, or null.
     *
     * @param window the peer's window for the chunk, which works only through its own queue pair, or {@link RemoteBuffers#NO_WINDOW}
     */
    @Nullable
    DataQueuePair dataPairWithRoom(long window) {
        DataQueuePair[] dataPairs = handshake.dataPairs;
        if (window != RemoteBuffers.NO_WINDOW) {
            DataQueuePair bound = dataPairs[BoundWindow.pairIndexOf(window)];
            return bound.hasRoom() ? bound : null;
        }
        for (int i = 1; i <= dataPairs.length; i++) {
            DataQueuePair dataPair = dataPairs[(lastPairIndex + i) % dataPairs.length];
            if (dataPair.hasRoom()) return dataPair;
        }
        return null;
    }

    void onSending(Chunk chunk, DataQueuePair dataPair, long now) {
        lastPairIndex = (lastPairIndex + 1) % handshake.dataPairs.length;
        chunk.dataPair = dataPair;
        chunk.serial = ++serial;
        chunk.sentAt = now;
        dataPair.inFlight.add(chunk);
        if (chunk.resends == 0) {
            sent++;
        } else {
            resent++;
            dataPair.resentSerial = serial;
            dataPair.resentAt = now;
        }
        if (pending++ == 0) progressAt = now;
        bytesInFlight += chunk.bytes;
        // A small window makes small chunks, which may never fill it. The window then counts as full too.
        if (bytesInFlight >= congestion.windowBytes() || chunk.sizeLimit < sizer.bytes()) congestion.onFull();
        if (!timer.isRunning() && !isOnTcp()) timer.start(rtt.timeoutNanos());
    }

    void removeInFlight(Chunk chunk) {
        chunk.dequeue();
        pending--;
        bytesInFlight -= chunk.bytes;
    }

    void onAcknowledged(Chunk chunk, long now) {
        acknowledged++;
        if (isUp) holdDownNanos = 0;
        progressAt = now;
        timeoutsInARow = 0;
        congestion.onDelivered(chunk.bytes);
        if (chunk.resends > 0) return;
        sizer.onOutcome(chunk.sizeLimit, false);
        if (timeouts > 0 && chunk.sentAt - timedOutAt < 0) congestion.onLate();
    }

    /** Ignores a chunk that was in flight at a timeout, because a resend may have prompted its report. */
    void onRoundTrip(long sentAt, long now) {
        if (timeouts > 0 && sentAt - timedOutAt < 0) return;
        long nanos = now - sentAt;
        long before = rtt.timeoutNanos();
        rtt.sample(nanos);
        congestion.onRoundTrip(nanos);
        restartTimerIfSooner(before);
    }

    /**
     * The peer has received the last fragment of a resend on this queue pair. {@code bits} is the low half of that
     * resend's serial.
     */
    void onEcho(DataQueuePair dataPair, int bits, long now) {
        long echoed = MultirailProtocol.countOf(bits, serial);
        if (bits == 0 || echoed > serial || echoed <= dataPair.settledSerial) return;
        dataPair.settledSerial = echoed;
        if (echoed != dataPair.resentSerial) return;
        long before = rtt.timeoutNanos();
        rtt.onAnswered(now - dataPair.resentAt);
        timeoutsInARow = 0;
        restartTimerIfSooner(before);
    }

    private void restartTimerIfSooner(long timeoutBefore) {
        if (isUp && !isOnTcp() && 2 * rtt.timeoutNanos() <= timeoutBefore) timer.start(rtt.timeoutNanos());
    }

    /** Several chunks fit the window, so that a later one can show that an earlier one is lost. */
    int chunkBytes() {
        return (int) Math.min(
                sizer.bytes(),
                Math.ceilDiv(congestion.windowBytes(), MIN_CHUNKS_PER_WINDOW * handshake.mtu) * handshake.mtu);
    }

    /**
     * Returns how much of a message the next chunk takes. A WRITE's last packet carries the immediate, and segmentation
     * offload cannot send it with the packets before it unless its payload is shorter.
     */
    int bytesToCut(int sizeLimit, long bytesLeft) {
        if (bytesLeft <= sizeLimit) return (int) bytesLeft;
        return isOnUdp() && sizeLimit > 2 * handshake.mtu ? sizeLimit - CacheLines.BYTES : sizeLimit;
    }

    /** An acknowledgement does not restart the timer, so the timer often fires before the timeout is due. */
    private void onTimer() {
        if (pending == 0) return;
        long now = channel.shared.loop.now();
        long left = progressAt + rtt.timeoutNanos() - now;
        if (left > 0) {
            timer.start(left);
            return;
        }
        timeouts++;
        FlightRecorderEvents.timedOut("multirail", this);
        progressAt = timedOutAt = now;
        congestion.onTimeout();
        rtt.backOff();
        timer.start(rtt.timeoutNanos());
        timeoutsInARow++;
        if (!channel.rails.isAnyUpExcept(this)) {
            if (timeoutsInARow >= TIMEOUTS_TO_RENEW) handshake.probe();
            channel.sender.onTimeoutOfLastRail();
        } else if (timeoutsInARow >= TIMEOUTS_TO_DROP) {
            holdDownNanos = Math.clamp(2 * holdDownNanos, MIN_HOLD_DOWN_NANOS, MAX_HOLD_DOWN_NANOS);
            droppedAt = now;
            handshake.onBroken("its chunks were not acknowledged");
        }
        channel.sender.onTimeout(this, now);
    }

    /** A probe has been answered. If chunks are not, a queue pair has failed or has a bad route, and is replaced. */
    void onAnswer() {
        if (isUp && timeoutsInARow >= TIMEOUTS_TO_RENEW)
            handshake.onBroken("its probes were answered, and its chunks were not");
        else bringUp();
    }

    /** The window and the chunk size start afresh, because the path may have changed. */
    void bringUp() {
        if (isUp
                || (channel.shared.loop.now() - droppedAt < holdDownNanos
                        && holdDownNanos > 0
                        && channel.rails.isAnyUpExcept(this))) return;
        isUp = true;
        timeoutsInARow = 0;
        rtt.recompute();
        congestion = new CongestionWindow();
        sizer = newSizer();
        channel.rails.onUp(this);
    }

    /** Takes the rail down, and queues its chunks to be resent on the other rails. */
    void drop() {
        if (!isUp) return;
        isUp = false;
        drops++;
        timer.stop();
        channel.sender.requeueChunksOf(this);
        channel.rails.onDown();
    }

    /** This end's port has another address, with which the rail's queue pairs do not work. */
    void onAddressChanged() {
        RailControl control = handshake.control();
        if (control == null) return;
        control.onAddressChanged();
        if (handshake.dataPairs.length > 0) handshake.onBroken("the port's address has changed");
    }

    void stop() {
        isUp = false;
        timer.stop();
        handshake.stop();
    }

    @Override
    public String toString() {
        return name;
    }
}
