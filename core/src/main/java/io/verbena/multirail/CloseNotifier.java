package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.runtime.EventLoop;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Tells the peer that a channel has ended, and why, until the peer answers or a second has passed. The datagram counts
 * the messages that have arrived, so that a lost last report does not fail a send that has succeeded.
 */
final class CloseNotifier {
    private static final long REPEAT_NANOS = MILLISECONDS.toNanos(20);
    private static final int MAX_REPEATS = 50;
    private static final int MAX_REASON_BYTES = 240;

    private final Channel channel;
    private final byte[] reason;
    private final EventLoop.Timer resendTimer;
    private int repeats;

    /** @param reason empty for a graceful close */
    CloseNotifier(Channel channel, String reason) {
        byte[] whole = reason.getBytes(UTF_8);
        this.channel = channel;
        this.reason = Arrays.copyOf(whole, Math.min(whole.length, MAX_REASON_BYTES));
        this.resendTimer = channel.shared.loop.newTimer(this::repeat);
    }

    /** A listener that has no rail yet waits for the caller's first probe, so that the caller learns the reason. */
    void repeat() {
        RailSet rails = channel.rails;
        if (repeats++ == MAX_REPEATS || (channel.isCaller && rails.all.isEmpty()) || rails.hasOnlyClosedTcp()) {
            finish();
            return;
        }
        for (Rail rail : rails.used.isEmpty() ? rails.all : rails.used) send(rail, MultirailProtocol.WANTS_ANSWER);
        // An RC control queue pair that has failed is not replaced any more.
        if (rails.tcp != null && !rails.used.isEmpty() && rails.needsSignalling())
            send(rails.tcp, MultirailProtocol.WANTS_ANSWER);
        resendTimer.start(REPEAT_NANOS);
    }

    void send(Rail rail, int flags) {
        RailControl control = rail.handshake.control();
        if (control instanceof DatagramRailControl) control.tryOpen();
        int failed = reason.length > 0 ? MultirailProtocol.FAILED : 0;
        long at = rail.handshake.beginDatagram(MultirailProtocol.END, flags | failed, (int) channel.receiver.completed);
        MemorySegment memory = rail.handshake.memory();
        MemorySegment.copy(reason, 0, memory, JAVA_BYTE, at + MultirailProtocol.HEADER_BYTES, reason.length);
        rail.handshake.sendDatagram(at, MultirailProtocol.HEADER_BYTES + reason.length);
    }

    void finish() {
        resendTimer.stop();
        channel.shared.remove(channel);
    }
}
