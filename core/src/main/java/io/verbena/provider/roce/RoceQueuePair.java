package io.verbena.provider.roce;

import static io.verbena.provider.roce.RoceCounters.count;

import io.verbena.base.EventType;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.provider.soft.SoftQueuePair;
import io.verbena.provider.soft.WorkerService;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Applies a queue pair's state to its requester and responder, and filters the packets that reach them. */
final class RoceQueuePair extends SoftQueuePair {
    final RoceEngine engine;

    // Whether the pair is in the engine's ready queue, and in its list of pairs with timers.
    boolean isReady;
    boolean hasTimers;

    private final RoceDevice device;
    private @Nullable Connection connection;
    private @Nullable Requester requester;
    private @Nullable Responder responder;
    private boolean isDrainedEventDue;
    private boolean hasHeardPeer;

    /** When a pair in ERROR flushes its requests. */
    private long flushAt;

    /** The other end of an RC or UC pair. */
    record Connection(RoceAddressHandle peer, int queuePair, int mtu) {
        /** Returns how many packets, and so how many PSNs, a message takes. */
        long packetsFor(long bytes) {
            return Math.max(1, (bytes + mtu - 1) >> Integer.numberOfTrailingZeros(mtu));
        }
    }

    RoceQueuePair(RoceDevice device, RoceEngine engine, Arguments arguments) {
        super(arguments);
        this.device = device;
        this.engine = engine;
    }

    @Override
    protected void onModified(QueuePairState from, QueuePairState to) {
        engine.readClock();
        QueuePairAttributes attributes = settings().attributes();
        if (to == QueuePairState.RTR) {
            hasHeardPeer = false;
            connection = type == QueuePairType.UD
                    ? null
                    : new Connection(
                            device.newRoute(attributes.route()),
                            attributes.destinationQueuePair(),
                            attributes.pathMtu().bytes());
            responder = connection == null
                    ? new DatagramResponder(this)
                    : type == QueuePairType.RC
                            ? new ReliableResponder(this, connection)
                            : new UnreliableResponder(this, connection);
        } else if (from == QueuePairState.RTR && to == QueuePairState.RTS) {
            requester = connection != null && type == QueuePairType.RC
                    ? new ReliableRequester(this, connection)
                    : new UnreliableRequester(this, connection, device.mtu().bytes());
        } else if (to == QueuePairState.RESET || to == QueuePairState.ERROR) {
            if (responder != null) responder.flushAck();
            responder = null;
            requester = null;
        }
        if (to == QueuePairState.ERROR && from != to) scheduleFlush();
        isDrainedEventDue = to == QueuePairState.SQD && (from == QueuePairState.RTS || isDrainedEventDue);
        transmitAndFlush();
        engine.flush();
        engine.afterPost();
    }

    /** Returns null unless the pair is connected. */
    @Nullable
    RoceAddressHandle peer() {
        return connection == null ? null : connection.peer;
    }

    void onPacket(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        try {
            dispatch(packet, ipHeader, payload);
        } catch (RuntimeException | Error failure) {
            onException();
            throw failure;
        }
    }

    private void dispatch(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload) {
        if (responder == null || BthOpcodes.transportOf(packet.opcode) != BthOpcodes.transportOf(type)) {
            count(engine.counters.noQueuePair);
        } else if (connection != null && !connection.peer.isSourceOf(ipHeader)) {
            count(engine.counters.wrongSource);
        } else if (!hasHeardPeer) {
            hasHeardPeer = true;
            engine.management.agent.onFirstPacket(number());
            dispatch(packet, ipHeader, payload);
        } else if (!packet.has(BthOpcodes.IS_RESPONSE)) {
            if (state() != QueuePairState.ERROR || type == QueuePairType.RC)
                responder.onRequest(packet, ipHeader, payload);
        } else if (requester != null && state() != QueuePairState.ERROR) {
            requester.onResponse(packet, payload);
        } else {
            count(engine.counters.stale);
        }
    }

    int takeTurn() {
        isReady = false;
        try {
            return transmitAndFlush();
        } catch (RuntimeException | Error failure) {
            onException();
            throw failure;
        }
    }

    /** Fails the pair after an exception. A retry could throw again, as with a mapped file that was truncated. */
    private void onException() {
        responder = null;
        requester = null;
        enterError(EventType.QP_FATAL);
    }

    private int transmitAndFlush() {
        int work = responder == null ? 0 : responder.transmit();
        if (requester != null && state() != QueuePairState.ERROR) work += requester.transmit();
        if (state() == QueuePairState.ERROR) return isFlushDue() ? work + sends.flush() + receiver.flush() : work;
        if (isDrainedEventDue && requester != null && requester.isDrained()) {
            isDrainedEventDue = false;
            raise(EventType.SQ_DRAINED);
        }
        return work;
    }

    long runTimers(long now) {
        try {
            long delay = responder == null ? WorkerService.NEVER : responder.runTimers(now);
            if (state() == QueuePairState.ERROR && device.flushDelayNanos() > 0) {
                if (!isFlushDue()) return Math.min(delay, flushAt - now);
                engine.enqueue(this);
            }
            if (requester == null || state() == QueuePairState.ERROR) return delay;
            return Math.min(delay, requester.runTimers(now));
        } catch (RuntimeException | Error failure) {
            onException();
            throw failure;
        }
    }

    @Override
    protected void onError() {
        scheduleFlush();
        engine.enqueue(this);
    }

    private void scheduleFlush() {
        flushAt = engine.now() + device.flushDelayNanos();
        if (!isFlushDue()) engine.scheduleTimers(this, flushAt);
    }

    @Override
    protected boolean isFlushDue() {
        return device.flushDelayNanos() == 0 || engine.now() - flushAt >= 0;
    }

    @Override
    protected boolean losesUnflushedReceive() {
        return device.onUnflushedReceive();
    }

    long ackTimeoutNanos() {
        return device.ackTimeoutNanos(settings().timeoutNanos());
    }

    @Override
    protected long onSendsPosted() {
        engine.readClock();
        if (device.isPaused()) engine.enqueue(this);
        else transmitAndFlush();
        engine.onPosted();
        return requester == null ? sends.end() : sends.oldest();
    }

    /** Nothing needs waking, because the remote requester retries after an RNR NAK. */
    @Override
    protected void onReceivePosted() {}

    @Override
    protected void onClosed() {
        engine.forget(this);
    }

    @Override
    public String toString() {
        return "queue pair " + number();
    }
}
