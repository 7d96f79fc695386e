package io.verbena.multirail;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Counters;
import io.verbena.base.Limit;
import io.verbena.base.Route;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.provider.spi.FlightEvents;
import io.verbena.verbs.Destination;
import org.jspecify.annotations.Nullable;

/** One path of a channel: a device here, and one at the peer. Any thread may ask it anything. */
public final class Rail {
    /** After this many timeouts in a row it is dropped, if there is another. */
    private static final int TIMEOUTS_TO_DROP = 3;

    /** After this many, the last rail gets new queue pairs. */
    private static final int TIMEOUTS_TO_RENEW = 6;

    // A dropped rail rests, and twice as long each time that it has carried nothing since.
    private static final long MIN_HOLD_DOWN_NANOS = MILLISECONDS.toNanos(100);
    private static final long MAX_HOLD_DOWN_NANOS = SECONDS.toNanos(10);

    private static final long MIN_CHUNKS_PER_WINDOW = 4;

    private static final CounterSchema<Rail> COUNTERS = CounterSchema.<Rail>empty()
            .count("chunks.sent", it -> it.sent)
            .count("chunks.acknowledged", it -> it.acknowledged)
            .count("chunks.resent", it -> it.resent)
            .count("chunks.duplicates", it -> it.duplicates)
            .count("timeouts", it -> it.timeouts)
            .count("drops", it -> it.drops)
            .level("chunks.pending", it -> it.pending)
            .level("round_trip_nanos", it -> it.rtt.smoothedNanos())
            .level("timeout_nanos", it -> it.rtt.timeoutNanos())
            .level("window_bytes", it -> it.congestion.windowBytes())
            .level("chunk_bytes", Rail::chunkBytes);

    final Channel channel;
    final RailDevice device;

    /** The same at both ends: the door of the end that connected, times 8, plus that of the other. */
    final int id;

    final int localIndex;
    final int remoteIndex;
    final RailHandshake handshake;
    final RttEstimator rtt;

    CongestionWindow congestion = new CongestionWindow();
    ChunkSizer sizer;

    /** The bytes under way. */
    long bytesInFlight;

    // What it owes the peer: how many chunks have come since its last report, and whether one is due now.
    int unreported;
    boolean isReportDue;

    long duplicates;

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

    Rail(Channel channel, RailDevice device, int id, Destination destination, int probeBytes) {
        this.channel = channel;
        this.device = device;
        this.id = id;
        this.localIndex = channel.isCaller ? id / MultirailProtocol.MAX_DEVICES : id % MultirailProtocol.MAX_DEVICES;
        this.remoteIndex = channel.isCaller ? id % MultirailProtocol.MAX_DEVICES : id / MultirailProtocol.MAX_DEVICES;
        this.handshake = new RailHandshake(this, destination, probeBytes);
        this.rtt = new RttEstimator(channel.shared.options);
        this.sizer = newSizer();
        this.timer = channel.shared.loop.newTimer(this::onTimer);
        this.name = device.adapter + " to " + nameOf(destination.addressHandle().route());
    }

    private static String nameOf(Route route) {
        return route.destinationGid()
                .map(gid -> gid.isIpv4() ? gid.toInetAddress().getHostAddress() : gid.toString())
                .orElse("LID " + route.destinationLid());
    }

    private ChunkSizer newSizer() {
        return new ChunkSizer(
                handshake.mtu, device.adapter.fit(channel.shared.options.chunkBytes(), Limit.MESSAGE_BYTES));
    }

    /** The name of this end's device. */
    public String device() {
        return device.adapter.toString();
    }

    /** Whether it carries chunks. One that has been dropped is taken back when it answers again. */
    public boolean isUp() {
        return isUp;
    }

    /** As those of {@link Channel#counters}, for this rail alone, and {@code window_bytes}, {@code chunk_bytes} and {@code drops}. */
    public Counters counters() {
        return COUNTERS.of(this);
    }

    /** The next strand in turn that has room, if any has. */
    @Nullable
    DataQueuePair dataPairWithRoom() {
        DataQueuePair[] dataPairs = handshake.dataPairs;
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
        // A small window makes small chunks, which must not keep it from being found too small.
        if (bytesInFlight >= congestion.windowBytes() || chunk.sizeLimit < sizer.bytes()) congestion.onFull();
        if (!timer.isRunning()) timer.start(rtt.timeoutNanos());
    }

    /** It is no longer under way here. */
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

    /** A chunk that was under way at a timeout says nothing: the report of it may be one that the resend has prompted. */
    void onRoundTrip(long sentAt, long now) {
        if (timeouts > 0 && sentAt - timedOutAt < 0) return;
        long nanos = now - sentAt;
        long before = rtt.timeoutNanos();
        rtt.sample(nanos);
        congestion.onRoundTrip(nanos);
        restartTimerIfSooner(before);
    }

    /** The last fragment of the resend with these low bits of its serial has come by this strand. */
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
        if (isUp && 2 * rtt.timeoutNanos() <= timeoutBefore) timer.start(rtt.timeoutNanos());
    }

    /** Several chunks fit the window, so that a later one can show that an earlier one is lost. */
    int chunkBytes() {
        return (int) Math.min(
                sizer.bytes(),
                Math.ceilDiv(congestion.windowBytes(), MIN_CHUNKS_PER_WINDOW * handshake.mtu) * handshake.mtu);
    }

    /** The timer is not moved with each acknowledgement, so it often finds that it has come early. */
    private void onTimer() {
        if (pending == 0) return;
        long now = channel.shared.loop.now();
        long left = progressAt + rtt.timeoutNanos() - now;
        if (left > 0) {
            timer.start(left);
            return;
        }
        timeouts++;
        FlightEvents.timedOut("multirail", this);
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

    /** A probe has come back. If chunks do not, a queue pair has failed or has a bad route of its own, and a new one may not. */
    void onAnswer() {
        if (isUp && timeoutsInARow >= TIMEOUTS_TO_RENEW)
            handshake.onBroken("its probes were answered, and its chunks were not");
        else bringUp();
    }

    /** It starts afresh, since the path may be another. */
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

    /** Its chunks move to the others. */
    void drop() {
        if (!isUp) return;
        isUp = false;
        drops++;
        timer.stop();
        channel.sender.requeueChunksOf(this);
        channel.rails.onDown();
    }

    void stop() {
        isUp = false;
        timer.stop();
        handshake.closeDataPairs();
    }

    @Override
    public String toString() {
        return name;
    }
}
