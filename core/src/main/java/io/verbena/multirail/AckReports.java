package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static io.verbena.multirail.MultirailProtocol.LONG;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.internal.runtime.EventLoop;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Sends and reads a channel's reports. Each report tells all that one end knows: which chunks have arrived, which of
 * its buffers the peer has yet to confirm, and how many of the peer's buffers it knows. So any report may be lost,
 * repeated or late.
 */
final class AckReports {
    private static final long BUFFERS_KNOWN = MultirailProtocol.HEADER_BYTES;
    private static final long FIRST_BUFFER = BUFFERS_KNOWN + Integer.BYTES;
    private static final long MESSAGES_OFFERED = FIRST_BUFFER + Integer.BYTES;
    private static final long RESTARTS = MESSAGES_OFFERED + Integer.BYTES;
    private static final long RESTARTS_FOLLOWED = RESTARTS + Integer.BYTES;
    private static final long ECHOES = RESTARTS_FOLLOWED + Integer.BYTES;
    private static final long WORD_COUNT = ECHOES + MultirailProtocol.MAX_DATA_PAIRS * Integer.BYTES;
    private static final long BITMAP = WORD_COUNT + 1;

    long sent;

    private final Channel channel;
    private final MultirailOptions options;
    private final EventLoop.Timer ackTimer;
    private final EventLoop.Timer resendTimer;
    private @Nullable Rail lastHeardOn;

    /** How many of this end's buffers the reports have described so far. */
    private long advertised;

    private long resendNanos;
    private long confirmedAtResend;
    private boolean owesConfirmation;
    private boolean hasWithdrawn;

    AckReports(Channel channel) {
        this.channel = channel;
        this.options = channel.shared.options;
        this.ackTimer = channel.shared.loop.newTimer(this::onAckTimer);
        this.resendTimer = channel.shared.loop.newTimer(this::onResendTimer);
    }

    void onHeard(Rail rail) {
        rail.handshake.silentNanos = 0;
        if (rail.isUp() && !rail.equals(lastHeardOn)) lastHeardOn = rail;
    }

    /** Has the next poll tell the peer that a buffer or a message has been withdrawn. */
    void onWithdrawn() {
        hasWithdrawn = true;
    }

    /** Sends the reports that are due, and returns how many. */
    int flush() {
        long before = sent;
        List<Rail> rails = channel.rails.used;
        if (rails.isEmpty()) return 0;
        ChunkReceiver receiver = channel.receiver;
        boolean hasNewBuffers =
                receiver.exposeNew() || (receiver.confirmed >= advertised && receiver.confirmed < receiver.exposed);
        boolean hasUnreported = false;
        for (int i = 0; i < rails.size(); i++) {
            Rail rail = rails.get(i);
            if (rail.isReportDue || rail.unreported >= options.acknowledgementInterval()) send(rail);
            hasUnreported |= rail.unreported > 0;
        }
        if ((hasNewBuffers || hasWithdrawn) && sent == before) send(preferredRail());
        if ((hasUnreported || owesConfirmation) && !ackTimer.isRunning())
            ackTimer.start(options.acknowledgementDelay());
        if (awaitsConfirmation() && !resendTimer.isRunning())
            resendAfter(preferredRail().rtt.smoothedNanos() * 2);
        return (int) (sent - before);
    }

    private boolean awaitsConfirmation() {
        ChunkReceiver receiver = channel.receiver;
        return receiver.confirmed < receiver.exposed || receiver.isRestarting;
    }

    private Rail preferredRail() {
        return lastHeardOn != null ? lastHeardOn : channel.rails.used.getFirst();
    }

    private void onAckTimer() {
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) {
            if (rails.get(i).unreported > 0) send(rails.get(i));
        }
        if (owesConfirmation && !rails.isEmpty()) send(preferredRail());
    }

    private void resendAfter(long nanos) {
        resendNanos = Math.clamp(
                nanos, options.minTimeout().toNanos(), options.maxTimeout().toNanos());
        confirmedAtResend = channel.receiver.confirmed;
        resendTimer.start(resendNanos);
    }

    /** Repeats an unconfirmed report on every rail, because the preferred rail may be the one that has failed. */
    private void onResendTimer() {
        ChunkReceiver receiver = channel.receiver;
        if (!awaitsConfirmation()) return;
        boolean isStuck = receiver.confirmed == confirmedAtResend;
        if (isStuck) channel.rails.used.forEach(this::send);
        resendAfter(isStuck ? 2 * resendNanos : 0);
    }

    private void send(Rail rail) {
        if (!rail.handshake.hasRoom()) {
            rail.isReportDue = true; // A completion makes room, and has the channel processed again.
            return;
        }
        ChunkReceiver receiver = channel.receiver;
        MemorySegment memory = rail.handshake.memory();
        long at = rail.handshake.beginDatagram(
                MultirailProtocol.REPORT,
                receiver.isRestarting ? MultirailProtocol.WANTS_ANSWER : 0,
                MultirailProtocol.immediate(receiver.cumulative, false));
        memory.set(INT, at + BUFFERS_KNOWN, (int) channel.sender.remoteBuffers.known);
        memory.set(INT, at + FIRST_BUFFER, (int) receiver.confirmed);
        memory.set(INT, at + MESSAGES_OFFERED, (int) channel.sender.accepted);
        memory.set(INT, at + RESTARTS, receiver.restarts);
        memory.set(INT, at + RESTARTS_FOLLOWED, channel.sender.restarts);
        DataQueuePair[] dataPairs = rail.handshake.dataPairs;
        for (int i = 0; i < MultirailProtocol.MAX_DATA_PAIRS; i++)
            memory.set(INT, at + ECHOES + (long) i * Integer.BYTES, i < dataPairs.length ? dataPairs[i].echoSerial : 0);

        long end = at + BITMAP;
        for (long first = receiver.cumulative; first < receiver.receivedEnd; first += Long.SIZE, end += Long.BYTES)
            memory.set(LONG, end, receiver.bitsFrom(first));
        memory.set(JAVA_BYTE, at + WORD_COUNT, (byte) ((end - at - BITMAP) / Long.BYTES));
        for (advertised = receiver.confirmed; advertised < receiver.exposed; advertised++) {
            long after = RemoteBuffers.write(
                    receiver.buffers.at(advertised), memory, end, at + rail.handshake.maxDatagramBytes());
            if (after == end) break;
            end = after;
        }
        rail.handshake.sendDatagram(at, end - at);
        sent++;
        rail.unreported = 0;
        rail.isReportDue = owesConfirmation = hasWithdrawn = false;
    }

    void onReport(Rail rail, MemorySegment memory, long at, int length) {
        if (length < BITMAP) return;
        long descriptorsAt = BITMAP + (long) Long.BYTES * MultirailProtocol.unsigned(memory, at + WORD_COUNT);
        ChunkSender sender = channel.sender;
        long cumulative = MultirailProtocol.sequenceOf(memory.get(INT, at + MultirailProtocol.WORD), sender.base);
        long now = channel.shared.loop.now();
        if (descriptorsAt > length) return;
        long firstBuffer = MultirailProtocol.countOf(memory.get(INT, at + FIRST_BUFFER), sender.remoteBuffers.known);
        // The peer restarts again only after a confirmation, so any other count comes from a late report.
        int restarts = memory.get(INT, at + RESTARTS) - sender.restarts;
        if (restarts != 0 && (restarts != 1 || !sender.onRestart(firstBuffer, cumulative, rail, now))) return;
        if (!sender.onCumulative(cumulative, rail, now)) return;
        for (long word = BITMAP; word < descriptorsAt; word += Long.BYTES)
            sender.onSelective(cumulative + (word - BITMAP) * Byte.SIZE, memory.get(LONG, at + word), rail, now);
        DataQueuePair[] dataPairs = rail.handshake.dataPairs;
        for (int i = 0; i < dataPairs.length; i++)
            rail.onEcho(dataPairs[i], memory.get(INT, at + ECHOES + (long) i * Integer.BYTES), now);
        sender.onReported(rail, now);

        sender.remoteBuffers.read(firstBuffer, memory, at + descriptorsAt, at + length, sender.issued);
        owesConfirmation |= length > descriptorsAt
                || (MultirailProtocol.unsigned(memory, at + MultirailProtocol.FLAGS) & MultirailProtocol.WANTS_ANSWER)
                        != 0;

        ChunkReceiver receiver = channel.receiver;
        if (memory.get(INT, at + RESTARTS_FOLLOWED) != receiver.restarts) return;
        receiver.isRestarting = false;
        receiver.offered = MultirailProtocol.countOf(memory.get(INT, at + MESSAGES_OFFERED), receiver.completed);
        long confirmed = MultirailProtocol.countOf(memory.get(INT, at + BUFFERS_KNOWN), receiver.confirmed);
        receiver.confirmed = Math.clamp(confirmed, receiver.confirmed, receiver.exposed);
    }

    void stop() {
        ackTimer.stop();
        resendTimer.stop();
    }
}
