package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static io.verbena.multirail.MultirailProtocol.LONG;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The receiving half of a channel. It exposes the posted buffers to the peer, and tracks which chunks have arrived. A
 * buffer is complete only once its keys have been revoked, so no late or repeated WRITE reaches a buffer that the user
 * has got back.
 *
 * <p>Withdrawing a buffer that the peer may know of is a <em>restart</em>: all keys are revoked, incomplete messages
 * are dropped, and the sequence numbers skip a whole window, which makes every chunk in flight a duplicate. The other
 * buffers get new keys once the peer has confirmed the restart.
 */
final class ChunkReceiver {
    private static final int MASK = MultirailProtocol.MAX_WINDOW - 1;

    // Counts of buffers: posted, given their keys, open to the peer, known to the peer, filled, without keys again, and
    // reported to the user.
    long posted;
    long granted;
    long exposed;
    long confirmed;
    long completed;
    long revoked;
    long reported;

    final Transfer.Ring buffers;

    /** The first sequence number that is missing. */
    long cumulative;

    /** One more than the highest sequence number that has arrived. */
    long receivedEnd;

    int restarts;

    /** Whether the peer has yet to confirm the last restart. */
    boolean isRestarting;

    /** How many messages the peer's user has sent, according to the peer's last report. */
    long offered;

    long chunksTaken;

    private final Channel channel;
    private final BufferKeys keys;

    // Indexed by sequence number: whether the chunk has arrived, its fragments, its length and its last-chunk flag.
    private final boolean[] hasArrived = new boolean[MultirailProtocol.MAX_WINDOW];
    private final long[] fragments = new long[MultirailProtocol.MAX_WINDOW];
    private final int[] lengths = new int[MultirailProtocol.MAX_WINDOW];
    private final boolean[] isLast = new boolean[MultirailProtocol.MAX_WINDOW];

    /** The bytes of the oldest buffer that the cumulative count has passed. */
    private long filled;

    ChunkReceiver(Channel channel) {
        this.channel = channel;
        this.keys = new BufferKeys(channel);
        this.buffers = new Transfer.Ring(channel.shared.options.queueDepth());
    }

    void start(long firstSequence) {
        cumulative = receivedEnd = firstSequence;
    }

    /** Gives the newly posted buffers their keys. Returns whether there are further buffers to tell the peer of. */
    boolean exposeNew() {
        if (exposed == posted || isRestarting) return false;
        long before = exposed;
        while (granted < posted && keys.tryGrant(buffers.at(granted))) granted++;
        while (exposed < granted && keys.areInEffect(buffers.at(exposed))) exposed++;
        return exposed > before;
    }

    /** Revokes the keys of the filled buffers, which then count as {@link #revoked}. */
    void revokeFilled() {
        for (long number = revoked; number < completed; number++) {
            if (keys.tryRevoke(buffers.at(number)) && number == revoked) revoked++;
        }
    }

    /** Revokes a buffer's keys within the call, for a user who takes the buffer back without waiting for its result. */
    void revokeNow(long number) {
        keys.revokeNow(buffers.at(number));
    }

    /** A WRITE has put a whole chunk in place. */
    void onWritten(Rail rail, int immediate, int length) {
        long sequence = MultirailProtocol.sequenceOf(immediate, cumulative);
        if (isMissing(sequence)) onChunkComplete(rail, sequence, MultirailProtocol.isLast(immediate), length);
        else onDuplicate(rail);
    }

    private boolean isMissing(long sequence) {
        return sequence >= cumulative && sequence - cumulative <= MASK && !hasArrived[(int) sequence & MASK];
    }

    private static void onDuplicate(Rail rail) {
        rail.duplicates++;
        rail.isReportDue = true;
    }

    void onFragment(DataQueuePair dataPair, int immediate, MemorySegment memory, long at, int length) {
        if (length < MultirailProtocol.FRAGMENT_HEADER_BYTES || memory.get(LONG, at) != channel.id) return;
        int position = memory.get(INT, at + MultirailProtocol.FRAGMENT_POSITION);
        int index = position & 0xFF;
        int count = position >>> 8 & 0xFF;
        int bytes = length - MultirailProtocol.FRAGMENT_HEADER_BYTES;
        int chunkBytes = memory.get(INT, at + MultirailProtocol.FRAGMENT_CHUNK_BYTES);
        long sequence = MultirailProtocol.sequenceOf(immediate, cumulative);
        // An inconsistent fragment is dropped before it changes anything, so the real chunk still counts as missing.
        if (index >= count || count >= Long.SIZE || (count == 1 ? bytes != chunkBytes : bytes >= chunkBytes)) return;
        if (sequence - cumulative > MASK
                || (isMissing(sequence) && !copyFragment(memory, at, bytes, position >>> 16 != 0))) return;
        if (index == count - 1) {
            int serial = memory.get(INT, at + MultirailProtocol.FRAGMENT_SERIAL);
            if (dataPair.echoSerial == 0 || serial - dataPair.echoSerial > 0) dataPair.echoSerial = serial;
            dataPair.rail.isReportDue = true;
            if (!isMissing(sequence)) onDuplicate(dataPair.rail);
        }
        if (!isMissing(sequence)) return;
        int slot = (int) sequence & MASK;
        lengths[slot] = (fragments[slot] == 0 ? 0 : lengths[slot]) + ((fragments[slot] >>> index & 1) == 0 ? bytes : 0);
        fragments[slot] |= 1L << index;
        if (fragments[slot] != (1L << count) - 1) return;
        if (lengths[slot] != chunkBytes) {
            channel.onViolation();
            return;
        }
        dataPair.rail.isReportDue = true;
        onChunkComplete(dataPair.rail, sequence, MultirailProtocol.isLast(immediate), lengths[slot]);
    }

    /** Returns false, and copies nothing, unless the fragment lies within a buffer that is exposed and incomplete. */
    private boolean copyFragment(MemorySegment memory, long at, int bytes, boolean isTooLarge) {
        long message = MultirailProtocol.countOf(memory.get(INT, at + MultirailProtocol.FRAGMENT_MESSAGE), completed);
        if (message < completed || message >= exposed) return false;
        Transfer buffer = buffers.at(message);
        long offset = memory.get(LONG, at + MultirailProtocol.FRAGMENT_OFFSET);
        if (isTooLarge) {
            if (offset > buffer.size) buffer.messageSize = offset;
            return offset > buffer.size;
        }
        if (offset < 0 || bytes > buffer.size - offset) return false;
        buffer.copyIn(memory, at + MultirailProtocol.FRAGMENT_HEADER_BYTES, offset, bytes);
        return true;
    }

    private void onChunkComplete(Rail rail, long sequence, boolean endsMessage, int length) {
        int slot = (int) sequence & MASK;
        chunksTaken++;
        hasArrived[slot] = true;
        lengths[slot] = length;
        isLast[slot] = endsMessage;
        rail.unreported++;
        rail.isReportDue |= sequence > receivedEnd || endsMessage;
        receivedEnd = Math.max(receivedEnd, sequence + 1);
        while (hasArrived[(int) cumulative & MASK] && !channel.state().hasEnded())
            advance((int) cumulative & MASK, rail);
    }

    private void advance(int slot, Rail rail) {
        if (completed == exposed || lengths[slot] < 0 || lengths[slot] > buffers.at(completed).size - filled) {
            channel.onViolation();
            return;
        }
        filled += lengths[slot];
        hasArrived[slot] = false;
        fragments[slot] = 0;
        cumulative++;
        if (!isLast[slot]) return;
        Transfer buffer = buffers.at(completed++);
        buffer.closeRegions();
        buffer.messageSize = Math.max(buffer.messageSize, filled);
        filled = 0;
        confirmed = Math.max(confirmed, completed);
        rail.isReportDue = true;
    }

    /** Returns a bitmap of which of the 64 chunks from {@code first} on have arrived. */
    long bitsFrom(long first) {
        long bits = 0;
        for (int i = 0; i < Long.SIZE && first + i < receivedEnd; i++) {
            if (hasArrived[(int) (first + i) & MASK]) bits |= 1L << i;
        }
        return bits;
    }

    /** Returns whether the peer is known to be sending a message, or to have one that waits for a buffer. */
    boolean isMessageOnItsWay() {
        return offered > completed || filled > 0 || receivedEnd > cumulative;
    }

    /** Withdraws an incomplete buffer, which gets no result. Returns whether that has begun a restart. */
    boolean withdraw(long number) {
        // Withdrawing the oldest buffer restarts even if the peer does not know of that buffer, because the peer's
        // answer tells whether messages are waiting.
        boolean mustRestart = !isRestarting && (number < exposed || number == completed);
        revokeNow(number);
        if (mustRestart) restart();
        else if (number < granted) granted--;
        buffers.remove(number, posted--);
        return mustRestart;
    }

    /** The other buffers stay posted, so their windows need not be invalidated until they are about to get new ones. */
    private void restart() {
        for (long number = completed; number < granted; number++)
            buffers.at(number).closeRegions();
        for (long number = completed; number < exposed; number++) buffers.at(number).messageSize = 0;
        granted = exposed = confirmed = completed;
        Arrays.fill(hasArrived, false);
        Arrays.fill(fragments, 0);
        filled = 0;
        start(cumulative + MultirailProtocol.MAX_WINDOW);
        restarts++;
        isRestarting = true;
    }

    /** Call this once the rails have stopped. */
    void stop() {
        keys.stop();
        for (long number = revoked; number < posted; number++) revokeNow(number);
        revoked = completed;
    }
}
