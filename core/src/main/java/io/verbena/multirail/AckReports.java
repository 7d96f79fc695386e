package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.internal.runtime.EventLoop;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A channel's reports. Each tells all that one end knows: which chunks have come, the buffers that the peer has not
 * confirmed, and how many of the peer's it has heard of. So any of them may be lost, repeated or late.
 */
final class AckReports {
    private static final long BUFFERS_KNOWN = MultirailProtocol.HEADER_BYTES;
    private static final long FIRST_NOTICE = BUFFERS_KNOWN + Integer.BYTES;
    private static final long MESSAGES_OFFERED = FIRST_NOTICE + Integer.BYTES;
    private static final long RESTARTS = MESSAGES_OFFERED + Integer.BYTES;
    private static final long RESTARTS_FOLLOWED = RESTARTS + Integer.BYTES;
    private static final long ECHOES = RESTARTS_FOLLOWED + Integer.BYTES;
    private static final long WORD_COUNT = ECHOES + MultirailProtocol.MAX_STRANDS * Integer.BYTES;
    private static final long BITMAP = WORD_COUNT + 1;

    long sent;

    private final Channel channel;
    private final MultirailOptions options;
    private final EventLoop.Timer delay;
    private final EventLoop.Timer reminder;
    private @Nullable Rail lastHeard;

    /** How many buffers the reports have got as far as. */
    private long noticed;

    private long reminderNanos;
    private long confirmedAtReminder;
    private boolean owesConfirmation;
    private boolean hasWithdrawn;

    AckReports(Channel channel) {
        this.channel = channel;
        this.options = channel.shared.options;
        this.delay = channel.shared.loop.newTimer(this::onDelay);
        this.reminder = channel.shared.loop.newTimer(this::remind);
    }

    void onHeard(Rail rail) {
        rail.coupling.silentNanos = 0;
        if (rail.isUp() && !rail.equals(lastHeard)) lastHeard = rail;
    }

    /** The peer is to hear in the next poll that a buffer or a message has been taken back. */
    void onWithdrawn() {
        hasWithdrawn = true;
    }

    /** Sends those that are due. Returns how many. */
    int flush() {
        long before = sent;
        List<Rail> rails = channel.rails.used;
        if (rails.isEmpty()) return 0;
        ChunkReceiver receiver = channel.receiver;
        boolean hasNews =
                receiver.exposeNew() || (receiver.confirmed >= noticed && receiver.confirmed < receiver.exposed);
        boolean isOwing = false;
        for (int i = 0; i < rails.size(); i++) {
            Rail rail = rails.get(i);
            if (rail.isReportDue || rail.unreported >= options.acknowledgementInterval()) send(rail);
            isOwing |= rail.unreported > 0;
        }
        if ((hasNews || hasWithdrawn) && sent == before) send(usual());
        if ((isOwing || owesConfirmation) && !delay.isRunning()) delay.start(options.acknowledgementDelay());
        if (awaitsConfirmation() && !reminder.isRunning())
            remindAfter(usual().roundTrips.smoothedNanos() * 2);
        return (int) (sent - before);
    }

    private boolean awaitsConfirmation() {
        ChunkReceiver receiver = channel.receiver;
        return receiver.confirmed < receiver.exposed || receiver.isRestarting;
    }

    private Rail usual() {
        return lastHeard != null ? lastHeard : channel.rails.used.getFirst();
    }

    private void onDelay() {
        List<Rail> rails = channel.rails.used;
        for (int i = 0; i < rails.size(); i++) {
            if (rails.get(i).unreported > 0) send(rails.get(i));
        }
        if (owesConfirmation && !rails.isEmpty()) send(usual());
    }

    private void remindAfter(long nanos) {
        reminderNanos = Math.clamp(
                nanos, options.minTimeout().toNanos(), options.maxTimeout().toNanos());
        confirmedAtReminder = channel.receiver.confirmed;
        reminder.start(reminderNanos);
    }

    /** By every rail, since the usual one may be what has failed. */
    private void remind() {
        ChunkReceiver receiver = channel.receiver;
        if (!awaitsConfirmation()) return;
        boolean isStuck = receiver.confirmed == confirmedAtReminder;
        if (isStuck) channel.rails.used.forEach(this::send);
        remindAfter(isStuck ? 2 * reminderNanos : 0);
    }

    private void send(Rail rail) {
        ChunkReceiver receiver = channel.receiver;
        ControlQueuePair control = rail.coupling.control();
        MemorySegment memory = control.memory;
        long at = control.begin(
                MultirailProtocol.REPORT,
                rail.id,
                receiver.isRestarting ? MultirailProtocol.ASKS : 0,
                MultirailProtocol.immediate(receiver.cumulative, false),
                channel.peerId());
        memory.set(MultirailProtocol.INT, at + BUFFERS_KNOWN, (int) channel.sender.notices.known);
        memory.set(MultirailProtocol.INT, at + FIRST_NOTICE, (int) receiver.confirmed);
        memory.set(MultirailProtocol.INT, at + MESSAGES_OFFERED, (int) channel.sender.accepted);
        memory.set(MultirailProtocol.INT, at + RESTARTS, receiver.restarts);
        memory.set(MultirailProtocol.INT, at + RESTARTS_FOLLOWED, channel.sender.restarts);
        DataQueuePair[] strands = rail.coupling.strands;
        for (int i = 0; i < MultirailProtocol.MAX_STRANDS; i++)
            memory.set(
                    MultirailProtocol.INT,
                    at + ECHOES + (long) i * Integer.BYTES,
                    i < strands.length ? strands[i].echo : 0);

        long end = at + BITMAP;
        for (long first = receiver.cumulative; first < receiver.horizon; first += Long.SIZE, end += Long.BYTES)
            memory.set(MultirailProtocol.LONG, end, receiver.bitsFrom(first));
        memory.set(JAVA_BYTE, at + WORD_COUNT, (byte) ((end - at - BITMAP) / Long.BYTES));
        for (noticed = receiver.confirmed; noticed < receiver.exposed; noticed++) {
            long after = RemoteBuffers.write(receiver.buffers.at(noticed), memory, end, at + rail.coupling.mtu);
            if (after == end) break;
            end = after;
        }
        control.send(at, end - at, rail.coupling.destination);
        sent++;
        rail.unreported = 0;
        rail.isReportDue = owesConfirmation = hasWithdrawn = false;
    }

    void onReport(Rail rail, MemorySegment memory, long at, int length) {
        if (length < BITMAP) return;
        long notices = BITMAP + (long) Long.BYTES * MultirailProtocol.unsigned(memory, at + WORD_COUNT);
        ChunkSender sender = channel.sender;
        long cumulative = MultirailProtocol.sequenceOf(
                memory.get(MultirailProtocol.INT, at + MultirailProtocol.WORD), sender.base);
        long now = channel.shared.loop.now();
        if (notices > length) return;
        long firstNotice =
                MultirailProtocol.countOf(memory.get(MultirailProtocol.INT, at + FIRST_NOTICE), sender.notices.known);
        // A restart is not followed by another before it has been confirmed, so any other count is of a late report.
        int restarts = memory.get(MultirailProtocol.INT, at + RESTARTS) - sender.restarts;
        if (restarts != 0 && (restarts != 1 || !sender.onRestart(firstNotice, cumulative, rail, now))) return;
        if (!sender.onCumulative(cumulative, rail, now)) return;
        for (long word = BITMAP; word < notices; word += Long.BYTES)
            sender.onSelective(
                    cumulative + (word - BITMAP) * Byte.SIZE, memory.get(MultirailProtocol.LONG, at + word), rail, now);
        DataQueuePair[] strands = rail.coupling.strands;
        for (int i = 0; i < strands.length; i++)
            rail.onEcho(strands[i], memory.get(MultirailProtocol.INT, at + ECHOES + (long) i * Integer.BYTES), now);
        sender.onReported(rail, now);

        sender.notices.read(firstNotice, memory, at + notices, at + length, sender.issued);
        owesConfirmation |= length > notices
                || (MultirailProtocol.unsigned(memory, at + MultirailProtocol.FLAGS) & MultirailProtocol.ASKS) != 0;

        ChunkReceiver receiver = channel.receiver;
        if (memory.get(MultirailProtocol.INT, at + RESTARTS_FOLLOWED) != receiver.restarts) return;
        receiver.isRestarting = false;
        receiver.offered =
                MultirailProtocol.countOf(memory.get(MultirailProtocol.INT, at + MESSAGES_OFFERED), receiver.completed);
        long confirmed =
                MultirailProtocol.countOf(memory.get(MultirailProtocol.INT, at + BUFFERS_KNOWN), receiver.confirmed);
        receiver.confirmed = Math.clamp(confirmed, receiver.confirmed, receiver.exposed);
    }

    void stop() {
        delay.stop();
        reminder.stop();
    }
}
