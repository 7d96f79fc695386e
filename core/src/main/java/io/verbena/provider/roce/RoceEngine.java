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

/** Dispatches packets to their queue pairs, lets the pairs take turns to send, and runs their timers. */
final class RoceEngine extends Worker implements PacketIo.Sink {
    /** Limits a queue pair's turn, so that one large message does not hold up the other pairs. */
    private static final int PACKETS_PER_TURN = 48;

    /** More posts than this without a poll are taken for a burst, whose packets are batched to save system calls. */
    private static final int POSTS_FLUSHED_IMMEDIATELY = 4;

    private static final int POSTS_PER_FLUSH = 64;

    /** The headers of the packet being written. */
    final PacketHeaders out = new PacketHeaders();

    final RoceCounters counters;
    final PacketIo packetIo;
    final ManagementQueuePair management;

    private final PacketHeaders in = new PacketHeaders();
    private final IpUdpHeader outIpHeader = new IpUdpHeader();
    private final Icrc inIcrc = new Icrc();
    private final Icrc outIcrc = new Icrc();
    private final ArrayDeque<RoceQueuePair> ready = new ArrayDeque<>();
    private final List<RoceQueuePair> pairsWithTimers = new ArrayList<>();
    private final RoceDevice device;
    private final @Nullable NarrowPaths narrowPaths;
    private long now;
    private long nextDeadline;
    private int outLength;
    private int postsSincePoll;

    RoceEngine(RoceDevice device, WorkerService service, PacketIo packetIo) {
        super(service);
        this.device = device;
        this.packetIo = packetIo;
        this.counters = (RoceCounters) device.counterRegistry;
        this.narrowPaths = device.probesPaths() ? new NarrowPaths(this, device.random()) : null;
        this.management = new ManagementQueuePair(this, device);
        this.outIpHeader.setSource(packetIo.gid, packetIo.port);
    }

    void onAddressChanged() {
        outIpHeader.setSource(packetIo.gid, packetIo.port);
    }

    /** Returns the time at the last {@link #readClock}, which is the start of the current poll or post. */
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
        // Receive before running the timers, so that responses that arrived during a pause of this process count.
        int work = packetIo.receive(this);
        if (!pairsWithTimers.isEmpty() && now - nextDeadline >= 0) runTimers();
        management.agent.runTimers(now);
        for (int turns = ready.size(); turns > 0; turns--)
            work += ready.remove().takeTurn();
        flush();
        return work;
    }

    private void runTimers() {
        nextDeadline = now + WorkerService.NEVER;
        for (int i = pairsWithTimers.size() - 1; i >= 0; i--) {
            RoceQueuePair pair = pairsWithTimers.get(i);
            long delay = pair.runTimers(now);
            if (now + delay - nextDeadline < 0) nextDeadline = now + delay;
            if (delay < WorkerService.NEVER) continue;
            pair.hasTimers = false;
            pairsWithTimers.set(i, pairsWithTimers.getLast());
            pairsWithTimers.removeLast();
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

    /** Runs the pair's timers by {@code deadline} at the latest. A deadline that moves later needs no new call. */
    void scheduleTimers(RoceQueuePair pair, long deadline) {
        if (pairsWithTimers.isEmpty() || deadline - nextDeadline < 0) nextDeadline = deadline;
        if (!pair.hasTimers) pairsWithTimers.add(pair);
        pair.hasTimers = true;
    }

    /** Gives the pair a turn to send in this poll or the next. */
    void enqueue(RoceQueuePair pair) {
        if (!pair.isReady) ready.add(pair);
        pair.isReady = true;
    }

    /** A turn goes on until its last batch is full, because a batch costs the kernel much the same at any size. */
    boolean isTurnOver(int packetsSent) {
        return packetsSent >= PACKETS_PER_TURN && (packetsSent >= 2 * PACKETS_PER_TURN || !packetIo.isBatchOpen());
    }

    void forget(RoceQueuePair pair) {
        if (pair.isReady) ready.remove(pair);
        if (pair.hasTimers) pairsWithTimers.remove(pair);
    }

    void onPosted() {
        if (++postsSincePoll <= POSTS_FLUSHED_IMMEDIATELY || postsSincePoll % POSTS_PER_FLUSH == 0) flush();
    }

    @Override
    protected void tick(long tickTime) {}

    @Override
    protected long park(long parkTime) {
        device.setWakeOnPacket(true);
        if (progress(0) > 0 || !ready.isEmpty()) return 0;
        long delay = management.agent.nanosUntilDue(parkTime);
        return Math.clamp(
                pairsWithTimers.isEmpty() ? delay : Math.min(delay, nextDeadline - parkTime), 1, WorkerService.NEVER);
    }

    @Override
    protected void unpark() {
        device.setWakeOnPacket(false);
    }

    @Override
    protected boolean isWakeRequested() {
        return device.hasPacketsWaiting();
    }

    @Override
    public void onPacket(IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        count(counters.received);
        if (length > PacketHeaders.MAX_BYTES || !in.read(buffer.bytes(), offset, length)) {
            count(counters.badLength);
            return;
        }
        RoceQueuePair pair = (RoceQueuePair) device.queuePair(in.destinationQueuePair);
        if (!isIntact(pair == null ? null : pair.peer(), ipHeader, buffer, offset, length)) {
            count(counters.badIcrc);
        } else if (in.destinationQueuePair != NarrowPaths.QUEUE_PAIR
                || narrowPaths == null
                || !narrowPaths.onPacket(in, ipHeader, buffer.segment())) {
            dispatch(pair, ipHeader, buffer);
        }
    }

    /** Takes a packet that has come in fragments, whose ICRCs stand for its own. */
    void onJoined(IpUdpHeader ipHeader, PacketBuffer buffer, int length) {
        if (in.read(buffer.bytes(), 0, length))
            dispatch((RoceQueuePair) device.queuePair(in.destinationQueuePair), ipHeader, buffer);
        else count(counters.badLength);
    }

    private void dispatch(@Nullable RoceQueuePair pair, IpUdpHeader ipHeader, PacketBuffer buffer) {
        if (in.traits == 0
                || (in.flags & PacketHeaders.VERSION) != 0
                || (in.partition | 0x8000) != PacketHeaders.DEFAULT_PARTITION) {
            count(counters.badHeader);
        } else if (pair != null) {
            pair.onPacket(in, ipHeader, buffer.segment());
        } else if (in.destinationQueuePair == ManagementQueuePair.NUMBER) {
            management.onPacket(in, ipHeader, buffer.segment());
        } else {
            count(counters.noQueuePair);
        }
    }

    /** Checks the ICRC as strictly as the sender allows. A datagram has no {@code peer}, and is judged alone. */
    private boolean isIntact(
            @Nullable RoceAddressHandle peer, IpUdpHeader ipHeader, PacketBuffer buffer, int offset, int length) {
        if (peer != null && peer.isVerbena()) return inIcrc.verifyFromVerbena(ipHeader, buffer, offset, length);
        int receivingPort = peer == null && RoceAddressHandle.lidOf(ipHeader.sourcePort) != 0
                ? ipHeader.sourcePort
                : RoceAddressHandle.ROCE_PORT;
        if (!RoceAddressHandle.looksLikeVerbena(in, ipHeader, receivingPort)) {
            boolean isIntact = inIcrc.verify(ipHeader, buffer, offset, length);
            if (isIntact && peer != null && peer.isSourceOf(ipHeader)) peer.isOtherStack = true;
            return isIntact;
        }
        if (!inIcrc.verifyFromVerbena(ipHeader, buffer, offset, length)) return false;
        if (peer != null && peer.isSourceOf(ipHeader)) peer.confirmVerbena();
        return true;
    }

    /** Writes the headers in {@link #out}. The caller then copies any payload to {@link #payload}, and may send. */
    void writeHeaders() {
        if (packetIo.isFlushDue()) flush();
        outLength = out.write(packetIo.outgoing.bytes(), packetIo.nextOffset());
    }

    MemorySegment payload() {
        return packetIo.outgoing.segment();
    }

    /** Sends the packet that has been written, in fragments if the path is too narrow for it. */
    void send(RoceAddressHandle peer) {
        NarrowPaths paths = narrowPaths;
        if (paths == null || outLength <= PathMtu.MIN_BYTES) {
            sendWhole(peer);
            return;
        }
        int maxBytes = paths.maxBytesTo(peer, outLength);
        if (outLength <= maxBytes) sendWhole(peer);
        else paths.sendFragments(peer, packetIo.nextOffset(), outLength, maxBytes);
        paths.probeIfDue();
    }

    void sendWhole(RoceAddressHandle peer) {
        int offset = packetIo.nextOffset();
        outIpHeader.setTarget(peer.gid(), peer.port());
        outIpHeader.identification = packetIo.add(peer, outLength);
        if (peer.isVerbena()) Icrc.embedIdentification(outIpHeader, packetIo.outgoing, offset);
        outIcrc.write(outIpHeader, packetIo.outgoing, offset, outLength);
        count(counters.sent);
    }

    /** Sends the SEND or WRITE packet that was begun in {@link #out}. Returns false on a bad local key. */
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
        int dropped = packetIo.flush();
        if (dropped > 0) counters.unsent.addAndGet(dropped);
    }
}
