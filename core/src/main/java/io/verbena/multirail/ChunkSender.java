package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.PowersOfTwo;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The sending half of a channel: cuts messages into chunks, spreads those over the rails, and sends again what is lost. */
final class ChunkSender {
    RemoteBuffers notices = new RemoteBuffers(1);

    // Counts of messages: accepted, cut up whole, acknowledged whole, let go by the devices, and reported to the user.
    long accepted;
    long issued;
    long acknowledged;
    long released;
    long reported;

    /** How many of the peer's restarts it has followed. */
    int restarts;

    long chunksAcknowledged;

    final Transfer.Ring transfers;

    /** The oldest sequence number that has not been acknowledged. */
    long base;

    /** The chunks that have been sent and not acknowledged. */
    long pending;

    private final Channel channel;
    private final MultirailOptions options;
    private final @Nullable Chunk[] chunks;
    private final Chunk.Line lost = new Chunk.Line();
    private final SendQueueFence fence;
    private long next;

    /** The messages before this one were acknowledged when the fence was last raised for them. */
    private long fenced;

    /** How much of the next message has been cut. */
    private long cut;

    /** The newest sending, on the rail that a report came by, that this report has shown to have arrived. */
    private long newestSentAt;

    private boolean hasSample;
    private int timeoutsInVain;

    ChunkSender(Channel channel, long firstSequence) {
        this.channel = channel;
        this.options = channel.shared.options;
        this.transfers = new Transfer.Ring(options.queueDepth());
        this.chunks = new Chunk[PowersOfTwo.atLeast(options.window())];
        this.fence = new SendQueueFence(channel);
        this.base = this.next = firstSequence;
    }

    private Chunk chunkAt(long sequence) {
        int index = (int) sequence & (chunks.length - 1);
        Chunk chunk = chunks[index];
        if (chunk != null) return chunk;
        chunk = new Chunk();
        chunks[index] = chunk;
        return chunk;
    }

    /** Sends what the windows allow, lost chunks first. Returns how many went. */
    int pump() {
        if (lost.first() == null && !hasNew()) return 0;
        long now = channel.shared.loop.now();
        int sent = 0;
        for (; !channel.state().hasEnded(); sent++) {
            Chunk again = lost.first();
            DataQueuePair strand = again != null || hasNew() ? choose() : null;
            if (strand == null) break;
            if (again != null) resend(again, strand, now);
            else transmit(cutFor(strand.rail), strand, now);
        }
        return sent;
    }

    private boolean hasNew() {
        return issued < Math.min(accepted, notices.known) && next - base < options.window();
    }

    /** A strand of the rail whose window is emptiest, so that each rail gets as much as it gets through. */
    private @Nullable DataQueuePair choose() {
        List<Rail> rails = channel.rails.used;
        DataQueuePair best = null;
        double minLoad = 1;
        for (int i = 0; i < rails.size(); i++) {
            Rail rail = rails.get(i);
            if (!rail.isUp()) continue;
            double load = (double) rail.flying / rail.congestion.windowBytes();

            DataQueuePair strand = load < minLoad ? rail.strandWithRoom() : null;
            if (strand == null) continue;
            best = strand;
            minLoad = load;
        }
        return best;
    }

    private Chunk cutFor(Rail rail) {
        Transfer transfer = transfers.at(issued);
        Chunk chunk = chunkAt(next);
        chunk.sequence = next++;
        pending++;
        chunk.message = issued;
        chunk.isTooLarge = transfer.size > notices.size(issued);
        chunk.grain = rail.chunkBytes();
        chunk.offset = chunk.isTooLarge ? transfer.size : cut;
        chunk.bytes = (int) Math.min(chunk.grain, transfer.size - chunk.offset);
        chunk.isLast = chunk.offset + chunk.bytes == transfer.size;
        chunk.fragmentBytes = rail.coupling.mtu - MultirailProtocol.FRAGMENT_HEADER_BYTES;
        chunk.isAcknowledged = false;
        chunk.resends = 0;
        cut = chunk.isLast ? 0 : cut + chunk.bytes;
        if (chunk.isLast) {
            transfer.messageSize = Math.min(transfer.size, notices.size(issued));
            transfer.end = next;
            issued++;
        }
        return chunk;
    }

    private void resend(Chunk chunk, DataQueuePair strand, long now) {
        if (chunk.resends == options.retryLimit()) {
            giveUp();
            return;
        }
        chunk.leaveLine();
        chunk.resends++;
        transmit(chunk, strand, now);
    }

    /** Only a first sending writes into the buffer. The receiver decides about all others. */
    private void transmit(Chunk chunk, DataQueuePair strand, long now) {
        Rail rail = strand.rail;
        Transfer source = transfers.at(chunk.message);
        try {
            source.region(rail.harbour.adapter);
        } catch (RdmaException unregistrable) {
            channel.fail(unregistrable.kind(), unregistrable.getMessage());
            return;
        }
        // An RC pair sends a chunk again by itself if its own acknowledgement is lost.
        source.needsFence |= chunk.resends > 0 || strand.isReliable;
        rail.onSending(chunk, strand, now);
        try {
            if (chunk.resends == 0 && chunk.bytes > 0 && notices.hasKey(chunk.message, rail.remoteDoor)) {
                strand.write(
                        chunk, source, notices.address(chunk.message), notices.key(chunk.message, rail.remoteDoor));
            } else {
                strand.send(chunk, source, channel.peerId());
            }
        } catch (RdmaException refusal) {
            rail.coupling.onBroken(refusal.getMessage());
        }
    }

    /** Begins a report. Returns false for one that acknowledges what was never sent. */
    boolean onCumulative(long upTo, Rail by, long now) {
        if (upTo > next) return false;
        hasSample = false;
        for (; base < upTo; base++) acknowledge(chunkAt(base), by, now);
        while (acknowledged < issued && transfers.at(acknowledged).end <= base) acknowledged++;
        return true;
    }

    /** The peer has ended the channel, with this many messages in its buffers. */
    void onLastAcknowledgement(long messages, Rail by, long now) {
        if (messages > acknowledged && messages <= issued) onCumulative(transfers.at(messages - 1).end, by, now);
    }

    /**
     * The peer has withdrawn a buffer, and has dropped all that came after its first {@code messages} messages. The rest
     * are sent again from {@code firstSequence} on, once their new buffers are known. Returns false for impossible numbers.
     */
    boolean onRestart(long messages, long firstSequence, Rail by, long now) {
        if (messages < acknowledged || messages > issued || firstSequence < next) return false;
        onLastAcknowledgement(messages, by, now);
        if (issued > acknowledged || cut > 0) fence.raise();
        for (; base < next; base++) {
            Chunk chunk = chunkAt(base);
            transfers.at(chunk.message).needsFence = true;
            if (chunk.line == lost) chunk.leaveLine();
            else if (chunk.line != null && chunk.strand != null) chunk.strand.rail.onLanded(chunk);
        }
        base = next = firstSequence;
        issued = notices.known = acknowledged;
        pending = cut = 0;
        restarts++;
        return true;
    }

    /** Counts the acknowledged messages as {@link #released} as far as no device can read their leases any more. */
    void release() {
        for (; released < acknowledged; released++) {
            if (!transfers.at(released).needsFence) continue;
            if (released >= fenced) {
                fence.raise();
                fenced = acknowledged;
            }
            if (!fence.hasPassed()) return;
        }
    }

    /** Takes back a message, with no result. Returns false, and does nothing, if the peer may have some of it. */
    boolean withdraw(long number) {
        if (number < issued || (number == issued && cut > 0)) return false;
        if (transfers.at(number).needsFence) fence.force();
        transfers.remove(number, accepted--);
        return true;
    }

    void stop() {
        fence.stop();
    }

    /** Each bit stands for a chunk, from {@code first} on. */
    void onSelective(long first, long bits, Rail by, long now) {
        for (long left = bits; left != 0; left &= left - 1) {
            long sequence = first + Long.numberOfTrailingZeros(left);
            if (sequence >= base && sequence < next) acknowledge(chunkAt(sequence), by, now);
        }
    }

    @SuppressWarnings("ReferenceEquality")
    private void acknowledge(Chunk chunk, Rail by, long now) {
        DataQueuePair strand = chunk.strand;
        if (chunk.isAcknowledged || strand == null) return;
        chunk.isAcknowledged = true;
        chunksAcknowledged++;
        pending--;
        timeoutsInVain = 0;
        if (chunk.line == lost) chunk.leaveLine();
        else strand.rail.onLanded(chunk);
        strand.rail.onAcknowledged(chunk, now);
        // Of a chunk that was sent again, nobody knows which sending has arrived.
        if (chunk.resends > 0) return;
        strand.settledSerial = Math.max(strand.settledSerial, chunk.serial);
        if (strand.rail != by || (hasSample && chunk.sentAt - newestSentAt < 0)) return;
        hasSample = true;
        newestSentAt = chunk.sentAt;
    }

    /** Ends a report: what it lacks, although later chunks of the same strand have come, is lost. */
    void onReported(Rail by, long now) {
        if (hasSample) by.onRoundTrip(newestSentAt, now);
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) {
            for (DataQueuePair strand : rails.get(i).coupling.strands) findLosses(strand);
        }
    }

    private void findLosses(DataQueuePair strand) {
        Rail rail = strand.rail;
        int inARow = 0;
        long lastSerial = 0;
        for (Chunk chunk = strand.flight.first();
                chunk != null && chunk.serial <= strand.settledSerial;
                chunk = strand.flight.first()) {
            inARow = chunk.serial - lastSerial <= rail.coupling.strands.length ? inARow + 1 : 1;
            lastSerial = chunk.serial;
            rail.congestion.onLost(chunk.bytes, inARow);
            if (chunk.resends == 0) rail.grain.onOutcome(chunk.grain, true);
            rail.onLanded(chunk);
            lost.add(chunk);
        }
    }

    /** Many chunks may take turns at being sent again, so the channel as a whole has the retry limit too. */
    void onTimeoutOfLastRail() {
        if (timeoutsInVain++ == options.retryLimit()) giveUp();
    }

    private void giveUp() {
        channel.fail(
                RdmaException.Kind.TIMED_OUT,
                "Gave up on %s: a chunk was not acknowledged after %d resends. Check the links, or raise retryLimit."
                        .formatted(channel.peerName, options.retryLimit()));
    }

    /** Sends only each strand's oldest chunk again, in case the peer is merely late. The answer shows what else is missing. */
    void onTimeout(Rail rail, long now) {
        for (DataQueuePair strand : rail.coupling.strands) {
            Chunk oldest = strand.flight.first();
            if (oldest == null || !rail.isUp()) continue;
            rail.onLanded(oldest);
            lost.add(oldest);
            if (strand.hasRoom()) resend(oldest, strand, now);
        }
        channel.markReady();
    }

    void evacuate(Rail rail) {
        for (DataQueuePair strand : rail.coupling.strands) {
            for (Chunk chunk = strand.flight.first(); chunk != null; chunk = strand.flight.first()) {
                rail.onLanded(chunk);
                lost.add(chunk);
            }
        }
        channel.markReady();
    }
}
