package io.verbena.cli.perf;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.time.Duration;

/**
 * The {@code msg} tests: a ping-pong for latency, answered from within the handler, and otherwise a one-way flow. Large
 * messages are sent from a row of slots in a lease, and arrive in the receiver's pool.
 */
final class MessagingWorkload implements TransportWorkload, EndpointHandler {

    private final ControlConnection control;
    private final PayloadPattern payload;
    private final SpinTimeout spinTimeout;
    private final Endpoint endpoint;
    private final Peer peer;
    private final Lease sendBuffer;
    private final MemorySegment outgoing;
    private final long size;
    private final boolean isPingPong;
    private final boolean isLarge;
    /** The number of send slots, a power of two. Small messages are copied at once, and so need only one slot. */
    private final long slots;

    private long sent;
    private long confirmed;
    private long received;
    /** In a ping-pong, this end answers each message until it has sent this many. */
    private long toSend;

    MessagingWorkload(TestPlan plan, Context context, ControlConnection control, boolean isClient) {
        this.control = control;
        size = plan.size();
        payload = new PayloadPattern(size, plan.verify());
        spinTimeout = new SpinTimeout(control, size);
        isPingPong = plan.test().isPingPong();
        isLarge = size > Endpoint.EAGER_BYTES;
        slots = isLarge ? Long.highestOneBit(Math.max(2, plan.windowBytes() / size)) : 1;
        sendBuffer = context.lease(isClient || isPingPong || !isLarge ? slots * size : 0);
        outgoing = sendBuffer.segment();
        if (!isLarge) payload.write(outgoing, 0, 1);
        // The limit on a message's size is the one option that a test may need, and it does not affect speed.
        long maxMessageBytes = Math.max(size, EndpointOptions.defaults().maxMessageBytes());
        endpoint = Endpoint.open(
                context,
                EndpointOptions.builder().maxMessageBytes(maxMessageBytes).build(),
                this);
        peer = endpoint.connect(
                EndpointAddress.fromBytes(control.exchange(endpoint.address().toBytes())));
        while (peer.state() == ConnectionState.CONNECTING) awaitWork();
        peer.failure().ifPresent(failure -> {
            throw failure;
        });
        // Wait until the peer is connected too. That needs no more polls at this end.
        control.exchange(new byte[0]);
    }

    private void awaitWork() {
        try {
            endpoint.await(Duration.ofSeconds(1));
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new CommandFailure("Interrupted while connecting.", interrupted);
        }
    }

    @Override
    public ChosenPath path() {
        return peer.path().orElseThrow();
    }

    @Override
    public void runClient(long operations) {
        if (isPingPong) {
            toSend += operations;
            send();
            while (received < toSend) poll();
            return;
        }
        for (long end = sent + operations; sent < end; ) {
            if ((isLarge && sent - confirmed == slots) || !trySend()) poll();
        }
        while (confirmed < sent) poll();
    }

    @Override
    public void runServer(long operations) {
        long end = received + operations;
        if (isPingPong) toSend = end;
        while (received < end || confirmed < sent) poll();
        endRound();
    }

    @Override
    public void endRound() {
        control.pollUntilBothFinish(this::poll);
    }

    private void send() {
        if (!trySend()) throw new IllegalStateException("A peer pushed back with one message under way");
    }

    private boolean trySend() {
        long slot = (sent & (slots - 1)) * size;
        // A large message's slot is free only now. A small message was written earlier, while this end was waiting.
        if (isLarge) payload.write(outgoing, slot, sent + 1);
        if ((isLarge ? peer.trySend(sendBuffer, slot, size) : peer.trySend(outgoing, slot, size)) < 0) return false;
        sent++;
        if (!isLarge) payload.write(outgoing, slot, sent + 1);
        return true;
    }

    private void poll() {
        if (endpoint.poll() > 0) spinTimeout.onProgress();
        else spinTimeout.onIdle();
    }

    @Override
    public void onMessage(Message message) {
        if (sent < toSend) send();
        if (message.size() != size)
            throw new CommandFailure("A message of %d bytes came. Please report it.".formatted(message.size()));
        payload.check(message.buffer(), message.offset(), ++received);
    }

    @Override
    public void onSent(Peer to, long handle) {
        confirmed++;
    }

    @Override
    public void onSendFailed(Peer to, long handle, RdmaException failure) {
        if (!to.state().hasEnded()) throw failure;
    }

    @Override
    public void onDisconnected(Peer gone) {
        if (gone.failure().isPresent()) {
            throw new CommandFailure(
                    "The connection to the peer broke. " + gone.failure().get().getMessage());
        }
    }

    /** Aborts, because every message was confirmed at the end of its round. */
    @Override
    public void close() {
        peer.abort();
        sendBuffer.close();
        endpoint.close();
    }
}
