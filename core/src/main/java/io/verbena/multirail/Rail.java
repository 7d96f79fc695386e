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
    private static final long FIRST_REST_NANOS = MILLISECONDS.toNanos(100);
    private static final long LAST_REST_NANOS = SECONDS.toNanos(10);

    private static final long MIN_CHUNKS_PER_WINDOW = 4;

    private static final CounterSchema<Rail> COUNTERS = CounterSchema.<Rail>empty()
            .count("chunks.sent", it -> it.sent)
            .count("chunks.acknowledged", it -> it.acknowledged)
            .count("chunks.resent", it -> it.resent)
            .count("chunks.duplicates", it -> it.duplicates)
            .count("timeouts", it -> it.timeouts)
            .count("drops", it -> it.drops)
            .level("chunks.pending", it -> it.pending)
            .level("round_trip_nanos", it -> it.roundTrips.smoothedNanos())
            .level("timeout_nanos", it -> it.roundTrips.timeoutNanos())
            .level("window_bytes", it -> it.congestion.windowBytes())
            .level("chunk_bytes", Rail::chunkBytes);

    final Channel channel;
    final RailQueues harbour;

    /** The same at both ends: the door of the end that connected, times 8, plus that of the other. */
    final int id;

    final int localDoor;
    final int remoteDoor;
    final RailHandshake coupling;
    final RttEstimator roundTrips;

    CongestionWindow congestion = new CongestionWindow();
    ChunkSizer grain;

    /** The bytes under way. */
    long flying;

    // What it owes the peer: how many chunks have come since its last report, and whether one is due now.
    int unreported;
    boolean isReportDue;

    long duplicates;

    private final EventLoop.Timer timer;
    private final String name;
    private volatile boolean isUp;
    private long serial;
    private int turn;
    private long progressAt;
    private long timedOutAt;
    private long restingSince;
    private long restNanos;
    private int timeoutsInARow;
    private long sent;
    private long acknowledged;
    private long resent;
    private long timeouts;
    private long pending;
    private long drops;

    Rail(Channel channel, RailQueues harbour, int id, Destination destination, int probeBytes) {
        this.channel = channel;
        this.harbour = harbour;
        this.id = id;
        this.localDoor = channel.isCaller ? id / MultirailProtocol.MAX_DOORS : id % MultirailProtocol.MAX_DOORS;
        this.remoteDoor = channel.isCaller ? id % MultirailProtocol.MAX_DOORS : id / MultirailProtocol.MAX_DOORS;
        this.coupling = new RailHandshake(this, destination, probeBytes);
        this.roundTrips = new RttEstimator(channel.shared.options);
        this.grain = newGrain();
        this.timer = channel.shared.loop.newTimer(this::onTimer);
        this.name =
                harbour.adapter + " to " + nameOf(destination.addressHandle().route());
    }

    private static String nameOf(Route route) {
        return route.destinationGid()
                .map(gid -> gid.isIpv4() ? gid.toInetAddress().getHostAddress() : gid.toString())
                .orElse("LID " + route.destinationLid());
    }

    private ChunkSizer newGrain() {
        return new ChunkSizer(
                coupling.mtu, harbour.adapter.fit(channel.shared.options.chunkBytes(), Limit.MESSAGE_BYTES));
    }

    /** The name of this end's device. */
    public String device() {
        return harbour.adapter.toString();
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
    DataQueuePair strandWithRoom() {
        DataQueuePair[] strands = coupling.strands;
        for (int i = 1; i <= strands.length; i++) {
            DataQueuePair strand = strands[(turn + i) % strands.length];
            if (strand.hasRoom()) return strand;
        }
        return null;
    }

    void onSending(Chunk chunk, DataQueuePair strand, long now) {
        turn = (turn + 1) % coupling.strands.length;
        chunk.strand = strand;
        chunk.serial = ++serial;
        chunk.sentAt = now;
        strand.flight.add(chunk);
        if (chunk.resends == 0) {
            sent++;
        } else {
            resent++;
            strand.resentSerial = serial;
            strand.resentAt = now;
        }
        if (pending++ == 0) progressAt = now;
        flying += chunk.bytes;
        // A small window makes small chunks, which must not keep it from being found too small.
        if (flying >= congestion.windowBytes() || chunk.grain < grain.bytes()) congestion.onFull();
        if (!timer.isRunning()) timer.start(roundTrips.timeoutNanos());
    }

    /** It is no longer under way here. */
    void onLanded(Chunk chunk) {
        chunk.leaveLine();
        pending--;
        flying -= chunk.bytes;
    }

    void onAcknowledged(Chunk chunk, long now) {
        acknowledged++;
        if (isUp) restNanos = 0;
        progressAt = now;
        timeoutsInARow = 0;
        congestion.onDelivered(chunk.bytes);
        if (chunk.resends > 0) return;
        grain.onOutcome(chunk.grain, false);
        if (timeouts > 0 && chunk.sentAt - timedOutAt < 0) congestion.onLate();
    }

    /** A chunk that was under way at a timeout says nothing: the report of it may be one that the resend has prompted. */
    void onRoundTrip(long sentAt, long now) {
        if (timeouts > 0 && sentAt - timedOutAt < 0) return;
        long nanos = now - sentAt;
        long before = roundTrips.timeoutNanos();
        roundTrips.sample(nanos);
        congestion.onRoundTrip(nanos);
        hastenTimer(before);
    }

    /** The last fragment of the resend with these low bits of its serial has come by this strand. */
    void onEcho(DataQueuePair strand, int bits, long now) {
        long echoed = MultirailProtocol.countOf(bits, serial);
        if (bits == 0 || echoed > serial || echoed <= strand.settledSerial) return;
        strand.settledSerial = echoed;
        if (echoed != strand.resentSerial) return;
        long before = roundTrips.timeoutNanos();
        roundTrips.onAnswered(now - strand.resentAt);
        timeoutsInARow = 0;
        hastenTimer(before);
    }

    private void hastenTimer(long timeoutBefore) {
        if (isUp && 2 * roundTrips.timeoutNanos() <= timeoutBefore) timer.start(roundTrips.timeoutNanos());
    }

    /** Several chunks fit the window, so that a later one can show that an earlier one is lost. */
    int chunkBytes() {
        return (int) Math.min(
                grain.bytes(),
                Math.ceilDiv(congestion.windowBytes(), MIN_CHUNKS_PER_WINDOW * coupling.mtu) * coupling.mtu);
    }

    /** The timer is not moved with each acknowledgement, so it often finds that it has come early. */
    private void onTimer() {
        if (pending == 0) return;
        long now = channel.shared.loop.now();
        long left = progressAt + roundTrips.timeoutNanos() - now;
        if (left > 0) {
            timer.start(left);
            return;
        }
        timeouts++;
        FlightEvents.timedOut("multirail", this);
        progressAt = timedOutAt = now;
        congestion.onTimeout();
        roundTrips.backOff();
        timer.start(roundTrips.timeoutNanos());
        timeoutsInARow++;
        if (!channel.rails.hasAnotherThan(this)) {
            if (timeoutsInARow >= TIMEOUTS_TO_RENEW) coupling.ask();
            channel.sender.onTimeoutOfLastRail();
        } else if (timeoutsInARow >= TIMEOUTS_TO_DROP) {
            restNanos = Math.clamp(2 * restNanos, FIRST_REST_NANOS, LAST_REST_NANOS);
            restingSince = now;
            coupling.onBroken("its chunks were not acknowledged");
        }
        channel.sender.onTimeout(this, now);
    }

    /** A probe has come back. If chunks do not, a queue pair has failed or has a bad route of its own, and a new one may not. */
    void onAnswer() {
        if (isUp && timeoutsInARow >= TIMEOUTS_TO_RENEW)
            coupling.onBroken("its probes were answered, and its chunks were not");
        else takeUp();
    }

    /** It starts afresh, since the path may be another. */
    void takeUp() {
        if (isUp
                || (channel.shared.loop.now() - restingSince < restNanos
                        && restNanos > 0
                        && channel.rails.hasAnotherThan(this))) return;
        isUp = true;
        timeoutsInARow = 0;
        roundTrips.recompute();
        congestion = new CongestionWindow();
        grain = newGrain();
        channel.rails.onUp(this);
    }

    /** Its chunks move to the others. */
    void drop() {
        if (!isUp) return;
        isUp = false;
        drops++;
        timer.stop();
        channel.sender.evacuate(this);
        channel.rails.onDown();
    }

    void stop() {
        isUp = false;
        timer.stop();
        coupling.uncouple();
    }

    @Override
    public String toString() {
        return name;
    }
}
