package io.verbena.multirail;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.PowersOfTwo;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The sending half of a channel. It cuts messages into chunks, spreads them over the rails, and resends lost ones. */
final class ChunkSender {
    RemoteBuffers remoteBuffers = new RemoteBuffers(1);

    // Counts of messages: accepted, fully cut, fully acknowledged, released by the devices, and reported to the user.
    long accepted;
    long issued;
    long acknowledged;
    long released;
    long reported;

    /** How many of the peer's restarts this end has followed. */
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
    private final Chunk.Queue lost = new Chunk.Queue();
    private final SendQueueFence fence;
    private long next;

    /** How many messages had been acknowledged when the fence was last raised for them. */
    private long fenced;

    /** How much of the next message has been cut. */
    private long cutBytes;

    /** When the newest chunk was sent that the current report acknowledges on the report's own rail. */
    private long newestSentAt;

    private boolean hasSample;
    private int timeoutsWithoutProgress;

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

    /** Sends what the windows allow, lost chunks first. Returns how many chunks it has sent. */
    int sendChunks() {
        if (lost.first() == null && !hasNewChunk()) return 0;
        long now = channel.shared.loop.now();
        int sent = 0;
        for (; !channel.state().hasEnded(); sent++) {
            Chunk lostChunk = lost.first();
            DataQueuePair dataPair = lostChunk != null || hasNewChunk() ? chooseDataPair(lostChunk == null) : null;
            if (dataPair == null || !tryRegister(lostChunk == null ? issued : lostChunk.message, dataPair)) break;
            if (lostChunk != null) resend(lostChunk, dataPair, now);
            else transmit(cutChunkFor(dataPair.rail), dataPair, now);
        }
        return sent;
    }

    /** Returns false if the message's chunks have to wait for a later poll, or if the channel has failed. */
    private boolean tryRegister(long message, DataQueuePair dataPair) {
        try {
            if (dataPair.rail.device.queues.tryRegister(transfers.at(message).block())) return true;
            channel.markReady();
        } catch (RdmaException unregistrable) {
            channel.fail(unregistrable.kind(), unregistrable.getMessage());
        }
        return false;
    }

    private boolean hasNewChunk() {
        return issued < Math.min(accepted, remoteBuffers.known) && next - base < options.window();
    }

    /** Returns a queue pair of the rail whose window is emptiest, so that each rail gets as much as it delivers. */
    private @Nullable DataQueuePair chooseDataPair(boolean isNewChunk) {
        List<Rail> rails = channel.rails.used;
        DataQueuePair best = null;
        double minLoad = 1;
        for (int i = 0; i < rails.size(); i++) {
            Rail rail = rails.get(i);
            if (!rail.isUp()) continue;
            double load = (double) rail.bytesInFlight / rail.congestion.windowBytes();

            if (load >= minLoad) continue;
            DataQueuePair dataPair =
                    rail.dataPairWithRoom(isNewChunk ? remoteBuffers.windowOn(rail, issued) : RemoteBuffers.NO_WINDOW);
            if (dataPair == null) continue;
            best = dataPair;
            minLoad = load;
        }
        return best;
    }

    private Chunk cutChunkFor(Rail rail) {
        Transfer transfer = transfers.at(issued);
        Chunk chunk = chunkAt(next);
        chunk.sequence = next++;
        pending++;
        chunk.message = issued;
        chunk.isTooLarge = transfer.size > remoteBuffers.size(issued);
        chunk.sizeLimit = rail.chunkBytes();
        chunk.offset = chunk.isTooLarge ? transfer.size : cutBytes;
        chunk.bytes = rail.bytesToCut(chunk.sizeLimit, transfer.size - chunk.offset);
        chunk.isLast = chunk.offset + chunk.bytes == transfer.size;
        chunk.fragmentBytes = rail.handshake.mtu - MultirailProtocol.FRAGMENT_HEADER_BYTES;
        chunk.isAcknowledged = false;
        chunk.resends = 0;
        cutBytes = chunk.isLast ? 0 : cutBytes + chunk.bytes;
        if (chunk.isLast) {
            transfer.messageSize = Math.min(transfer.size, remoteBuffers.size(issued));
            transfer.end = next;
            issued++;
        }
        return chunk;
    }

    private void resend(Chunk chunk, DataQueuePair dataPair, long now) {
        if (chunk.resends == options.retryLimit()) {
            giveUp();
            return;
        }
        chunk.dequeue();
        chunk.resends++;
        transmit(chunk, dataPair, now);
    }

    /** Only a first transmission is a WRITE. A resend goes by SEND, so that the receiver can drop a duplicate. */
    private void transmit(Chunk chunk, DataQueuePair dataPair, long now) {
        Rail rail = dataPair.rail;
        Transfer source = transfers.at(chunk.message);

        // An RC pair sends a chunk again by itself if its own acknowledgement is lost.
        source.needsFence |= chunk.resends > 0 || dataPair.isReliable;
        rail.onSending(chunk, dataPair, now);
        try {
            boolean mayWrite = chunk.resends == 0 && chunk.bytes > 0;
            long window = mayWrite ? remoteBuffers.windowOn(rail, chunk.message) : RemoteBuffers.NO_WINDOW;
            long address = remoteBuffers.address(chunk.message);
            if (window != RemoteBuffers.NO_WINDOW) dataPair.write(chunk, source, address, BoundWindow.keyOf(window));
            else if (mayWrite && remoteBuffers.hasKey(chunk.message, rail.remoteIndex))
                dataPair.write(chunk, source, address, remoteBuffers.key(chunk.message, rail.remoteIndex));
            else dataPair.send(chunk, source, channel.peerId());
        } catch (RdmaException refusal) {
            rail.handshake.onBroken(refusal.getMessage());
        }
    }

    /** Begins to process a report. Returns false if the report acknowledges what was never sent. */
    boolean onCumulative(long upTo, Rail reportRail, long now) {
        if (upTo > next) return false;
        hasSample = false;
        for (; base < upTo; base++) acknowledge(chunkAt(base), reportRail, now);
        while (acknowledged < issued && transfers.at(acknowledged).end <= base) acknowledged++;
        return true;
    }

    /** The peer has ended or restarted the channel, with this many messages in its buffers. */
    void onLastAcknowledgement(long messages, Rail reportRail, long now) {
        if (messages > acknowledged && messages <= issued)
            onCumulative(transfers.at(messages - 1).end, reportRail, now);
    }

    /**
     * The peer has withdrawn a buffer, and has dropped all that came after its first {@code messages} messages. The
     * rest are resent from {@code firstSequence} on, once their new buffers are known. Returns false for impossible
     * numbers.
     */
    boolean onRestart(long messages, long firstSequence, Rail reportRail, long now) {
        if (messages < acknowledged || messages > issued || firstSequence < next) return false;
        onLastAcknowledgement(messages, reportRail, now);
        if (issued > acknowledged || cutBytes > 0) fence.raise();
        for (; base < next; base++) {
            Chunk chunk = chunkAt(base);
            transfers.at(chunk.message).needsFence = true;
            if (chunk.queue == lost) chunk.dequeue();
            else if (chunk.queue != null && chunk.dataPair != null) chunk.dataPair.rail.removeInFlight(chunk);
        }
        base = next = firstSequence;
        issued = remoteBuffers.known = acknowledged;
        pending = cutBytes = 0;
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

    /** Withdraws a message, which gets no result. Returns false, and does nothing, if the peer may have part of it. */
    boolean withdraw(long number) {
        if (number < issued || (number == issued && cutBytes > 0)) return false;
        if (transfers.at(number).needsFence) fence.force();
        transfers.remove(number, accepted--);
        return true;
    }

    void stop() {
        fence.stop();
    }

    /** Each bit stands for a chunk, from {@code first} on. */
    void onSelective(long first, long bits, Rail reportRail, long now) {
        for (long left = bits; left != 0; left &= left - 1) {
            long sequence = first + Long.numberOfTrailingZeros(left);
            if (sequence >= base && sequence < next) acknowledge(chunkAt(sequence), reportRail, now);
        }
    }

    @SuppressWarnings("ReferenceEquality")
    private void acknowledge(Chunk chunk, Rail reportRail, long now) {
        DataQueuePair dataPair = chunk.dataPair;
        if (chunk.isAcknowledged || dataPair == null) return;
        chunk.isAcknowledged = true;
        chunksAcknowledged++;
        pending--;
        timeoutsWithoutProgress = 0;
        if (chunk.queue == lost) chunk.dequeue();
        else dataPair.rail.removeInFlight(chunk);
        dataPair.rail.onAcknowledged(chunk, now);
        // If the chunk was resent, it is unknown which transmission has arrived.
        if (chunk.resends > 0) return;
        dataPair.settledSerial = Math.max(dataPair.settledSerial, chunk.serial);
        if (dataPair.rail != reportRail || (hasSample && chunk.sentAt - newestSentAt < 0)) return;
        hasSample = true;
        newestSentAt = chunk.sentAt;
    }

    /** Finishes a report. A chunk counts as lost if a later chunk of the same queue pair has arrived. */
    void onReported(Rail reportRail, long now) {
        if (hasSample) reportRail.onRoundTrip(newestSentAt, now);
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) {
            for (DataQueuePair dataPair : rails.get(i).handshake.dataPairs) findLosses(dataPair);
        }
    }

    private void findLosses(DataQueuePair dataPair) {
        Rail rail = dataPair.rail;
        int inARow = 0;
        long lastSerial = 0;
        for (Chunk chunk = dataPair.inFlight.first();
                chunk != null && chunk.serial <= dataPair.settledSerial;
                chunk = dataPair.inFlight.first()) {
            inARow = chunk.serial - lastSerial <= rail.handshake.dataPairs.length ? inARow + 1 : 1;
            lastSerial = chunk.serial;
            rail.congestion.onLost(chunk.bytes, inARow);
            if (chunk.resends == 0) rail.sizer.onOutcome(chunk.sizeLimit, true);
            rail.removeInFlight(chunk);
            lost.add(chunk);
        }
    }

    /** Many chunks may take turns at being resent, so the retry limit also applies to the channel as a whole. */
    void onTimeoutOfLastRail() {
        if (timeoutsWithoutProgress++ == options.retryLimit()) giveUp();
    }

    private void giveUp() {
        channel.fail(
                RdmaException.Kind.TIMED_OUT,
                "Gave up on %s: a chunk was not acknowledged after %d resends. Check the links, or raise retryLimit."
                        .formatted(channel.peerName, options.retryLimit()));
    }

    /** Resends only each queue pair's oldest chunk, as the peer may merely be late. Its answer shows the rest. */
    void onTimeout(Rail rail, long now) {
        for (DataQueuePair dataPair : rail.handshake.dataPairs) {
            Chunk oldest = dataPair.inFlight.first();
            if (oldest == null || !rail.isUp()) continue;
            rail.removeInFlight(oldest);
            lost.add(oldest);
            if (dataPair.hasRoom()) resend(oldest, dataPair, now);
        }
        channel.markReady();
    }

    void requeueChunksOf(Rail rail) {
        for (DataQueuePair dataPair : rail.handshake.dataPairs) {
            for (Chunk chunk = dataPair.inFlight.first(); chunk != null; chunk = dataPair.inFlight.first()) {
                rail.removeInFlight(chunk);
                lost.add(chunk);
            }
        }
        channel.markReady();
    }
}
