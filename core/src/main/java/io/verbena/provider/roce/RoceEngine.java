package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Takes packets to their queue pairs, gives each pair that has something to send its turn, and runs their timers. */
final class RoceEngine extends Worker implements PacketIo.Sink {
    /** Of a queue pair's turn, so that one large message does not hold up the others. */
    static final int PACKETS_PER_TURN = 64;

    /** After this many posts with no poll between them, a burst is under way, and its packets wait for company. */
    private static final int POSTS_SENT_AT_ONCE = 4;

    private static final int POSTS_PER_FLUSH = 64;

    /** The packet being written. */
    final PacketHeaders out = new PacketHeaders();

    final RoceCounters counters;
    final PacketIo wire;

    private final PacketHeaders in = new PacketHeaders();
    private final IpUdpHeader envelope = new IpUdpHeader();
    private final Icrc icrc = new Icrc();
    private final ArrayDeque<RoceQueuePair> ready = new ArrayDeque<>();
    private final List<RoceQueuePair> timed = new ArrayList<>();
    private final RoceDevice device;
    private final WorkerService service;
    private long now;
    private long soonest;
    private int outLength;
    private int postsSincePoll;

    RoceEngine(RoceDevice device, WorkerService service, PacketIo wire) {
        super(service);
        this.device = device;
        this.service = service;
        this.wire = wire;
        this.counters = new RoceCounters(device.tally);
        this.envelope.setSource(wire.gid, wire.port);
    }

    /** As of the start of this turn. */
    long now() {
        return now;
    }

    void readClock() {
        now = service.nanoTime();
    }

    @Override
    protected int progress(int budget) {
        if (device.isPaused()) return 0;
        postsSincePoll = 0;
        flush();
        readClock();
        // Before the timers, so that after a pause of this process the answers that are waiting count.
        int work = wire.receive(this);
        if (!timed.isEmpty() && now - soonest >= 0) runTimers();
        for (int turns = ready.size(); turns > 0; turns--)
            work += ready.remove().takeTurn();
        flush();
        return work;
    }

    private void runTimers() {
        soonest = now + WorkerService.NEVER;
        for (int i = timed.size() - 1; i >= 0; i--) {
            RoceQueuePair pair = timed.get(i);
            long delay = pair.runTimers(now);
            if (now + delay - soonest < 0) soonest = now + delay;
            if (delay < WorkerService.NEVER) continue;
            pair.isTimed = false;
            timed.set(i, timed.getLast());
            timed.removeLast();
        }
    }

    @Override
    protected void rescheduleAll() {
        ready.clear();
        for (SoftQueuePair each : device.queuePairs()) {
            var pair = (RoceQueuePair) each;
            pair.isReady = false;
            enqueue(pair);
        }
    }

    /** Has the pair's timers run by {@code deadline}. A deadline that moves later needs no new call. */
    void wakeBy(RoceQueuePair pair, long deadline) {
        if (timed.isEmpty() || deadline - soonest < 0) soonest = deadline;
        if (!pair.isTimed) timed.add(pair);
        pair.isTimed = true;
    }

    /** Gives the pair a turn soon. */
    void enqueue(RoceQueuePair pair) {
        if (!pair.isReady) ready.add(pair);
        pair.isReady = true;
    }

    void forget(RoceQueuePair pair) {
        if (pair.isReady) ready.remove(pair);
        if (pair.isTimed) timed.remove(pair);
    }

    void onPosted() {
        if (++postsSincePoll <= POSTS_SENT_AT_ONCE || postsSincePoll % POSTS_PER_FLUSH == 0) flush();
    }

    @Override
    protected void tick(long tickTime) {}

    @Override
    protected long park(long parkTime) {
        device.watchWire(true);
        if (progress(0) > 0 || !ready.isEmpty()) return 0;
        return timed.isEmpty() ? WorkerService.NEVER : Math.clamp(soonest - parkTime, 1, WorkerService.NEVER);
    }

    @Override
    protected void unpark() {
        device.watchWire(false);
    }

    @Override
    protected boolean isRoused() {
        return device.hasPacketsWaiting();
    }

    @Override
    public void onPacket(IpUdpHeader arrival, PacketBuffer frames, int offset, int length) {
        count(counters.received);
        if (length > PacketHeaders.MAX_BYTES || !in.read(frames.bytes(), offset, length)) {
            count(counters.truncated);
            return;
        }
        RoceQueuePair pair = (RoceQueuePair) device.queuePair(in.destination);
        if (!isIntact(pair == null ? null : pair.peer(), arrival, frames, offset, length)) {
            count(counters.corrupt);
        } else if (in.traits == 0
                || (in.flags & PacketHeaders.VERSION) != 0
                || (in.partition | 0x8000) != PacketHeaders.DEFAULT_PARTITION) {
            count(counters.unknown);
        } else if (pair != null) {
            pair.onPacket(in, arrival, frames.segment());
        } else {
            count(counters.noQueuePair);
        }
    }

    /** Checks the ICRC as strictly as the sender allows. A datagram has no {@code peer}, and is judged by itself. */
    private boolean isIntact(
            @Nullable RoceAddressHandle peer, IpUdpHeader arrival, PacketBuffer frames, int offset, int length) {
        if (peer != null && peer.isVerbena()) return icrc.verifyFromVerbena(arrival, frames, offset, length);
        int receivingPort = peer == null && RoceAddressHandle.lidOf(arrival.sourcePort) != 0
                ? arrival.sourcePort
                : RoceAddressHandle.ROCE_PORT;
        if (!RoceAddressHandle.looksLikeVerbena(in, arrival, receivingPort))
            return icrc.verify(arrival, frames, offset, length);
        if (!icrc.verifyFromVerbena(arrival, frames, offset, length)) return false;
        if (peer != null && peer.hasSent(arrival)) peer.confirmVerbena();
        return true;
    }

    /** Writes the headers of {@link #out}. The caller copies any payload to {@link #payload}, and then sends, or not. */
    void writeHeaders() {
        if (!wire.hasRoom()) flush();
        outLength = out.write(wire.outgoing.bytes(), wire.nextOffset());
    }

    MemorySegment payload() {
        return wire.outgoing.segment();
    }

    void send(RoceAddressHandle peer) {
        int offset = wire.nextOffset();
        envelope.setTarget(peer.gid(), peer.port());
        envelope.identification = wire.add(peer, outLength);
        if (peer.isVerbena()) Icrc.stateIdentification(envelope, wire.outgoing, offset);
        icrc.sign(envelope, wire.outgoing, offset, outLength);
        count(counters.sent);
    }

    /** Sends one packet of a SEND or a WRITE, for which {@link #out} has been begun. False on a bad local key. */
    boolean sendData(SoftSendQueue sends, long sequence, long skip, int length, RoceAddressHandle peer) {
        WorkRequest request = sends.get(sequence);
        out.payloadLength = length;
        out.address = request.remoteAddress;
        out.key = request.remoteKey;
        out.totalLength = request.pieces.totalBytes();
        out.immediate = request.immediate;
        boolean takesReceive = out.has(BthOpcodes.LAST) && out.has(BthOpcodes.IS_SEND | BthOpcodes.IMMEDIATE);
        if (takesReceive && request.has(WorkRequest.SOLICITED)) out.flags |= PacketHeaders.SOLICITED;
        writeHeaders();
        if (length > 0 && !sends.gather(sequence, skip, payload(), out.payloadOffset, length)) return false;
        send(peer);
        return true;
    }

    void flush() {
        int dropped = wire.flush();
        if (dropped > 0) counters.unsent.addAndGet(dropped);
    }
}
