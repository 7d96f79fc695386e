package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Tells the peer that a channel has ended, and why, until it answers or a second has passed. The word counts the
 * messages that have arrived, so that losing the report before it does not fail a send that has arrived.
 */
final class CloseNotifier {
    private static final long REPEAT_NANOS = MILLISECONDS.toNanos(20);
    private static final int MAX_REPEATS = 50;
    private static final int MAX_REASON_BYTES = 240;

    private final Channel channel;
    private final byte[] reason;
    private final EventLoop.Timer resendTimer;
    private int repeats;

    /** Without a reason the end is an orderly one. */
    CloseNotifier(Channel channel, String reason) {
        byte[] whole = reason.getBytes(UTF_8);
        this.channel = channel;
        this.reason = Arrays.copyOf(whole, Math.min(whole.length, MAX_REASON_BYTES));
        this.resendTimer = channel.shared.loop.newTimer(this::repeat);
    }

    void repeat() {
        if (repeats++ == MAX_REPEATS || channel.rails.all().isEmpty()) {
            finish();
            return;
        }
        for (Rail rail : channel.rails.used.isEmpty() ? channel.rails.all() : channel.rails.used)
            send(rail, MultirailProtocol.WANTS_ANSWER);
        resendTimer.start(REPEAT_NANOS);
    }

    void send(Rail rail, int flags) {
        ControlQueuePair control = rail.handshake.control();
        long at = control.begin(
                MultirailProtocol.END,
                rail.id,
                flags | (reason.length > 0 ? MultirailProtocol.FAILED : 0),
                (int) channel.receiver.completed,
                channel.peerId());
        MemorySegment.copy(reason, 0, control.memory, JAVA_BYTE, at + MultirailProtocol.HEADER_BYTES, reason.length);
        control.send(at, MultirailProtocol.HEADER_BYTES + reason.length, rail.handshake.destination);
    }

    void finish() {
        resendTimer.stop();
        channel.shared.forget(channel);
    }
}
