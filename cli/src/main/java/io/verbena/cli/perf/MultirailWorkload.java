package io.verbena.cli.perf;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.multirail.MultirailOptions;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;

/**
 * The {@code multirail} tests: a ping-pong for latency, and otherwise a one-way flow. Each receiving end keeps a row of
 * buffers posted.
 */
final class MultirailWorkload implements TransportWorkload, ChannelHandler {
    private static final int MAX_SLOTS = 64;

    private final ControlConnection control;
    private final PayloadPattern payload;
    private final SpinTimeout spinTimeout;
    private final long size;
    private final int slots;
    private final boolean isPingPong;
    private final Lease sendBuffer;
    private final Lease receiveBuffer;
    private final MemorySegment outgoing;
    private final MemorySegment incoming;
    private final MultirailEndpoint endpoint;
    private final Channel channel;

    private long sent;
    private long confirmed;
    private long received;
    private boolean isClosing;

    /** In a ping-pong, this end answers each message until it has sent this many. */
    private long toSend;

    MultirailWorkload(TestPlan plan, Context context, ControlConnection control, boolean isClient) {
        this.control = control;
        size = plan.size();
        payload = new PayloadPattern(size, plan.verify());
        spinTimeout = new SpinTimeout(control, size);
        slots = VerbsWorkload.windowFor(plan, MAX_SLOTS);
        isPingPong = plan.test().isPingPong();
        sendBuffer = context.lease(isClient || isPingPong ? slots * size : 0);
        receiveBuffer = context.lease(!isClient || isPingPong ? slots * size : 0);
        outgoing = sendBuffer.segment();
        incoming = receiveBuffer.segment();
        endpoint = MultirailEndpoint.open(
                context, MultirailOptions.builder().maxChannels(1).build(), this);

        Socket socket = control.socket;
        if (isClient)
            endpoint.connect(socket.getInetAddress().getHostAddress(), Integer.parseInt(control.receiveText()));
        else
            control.sendText(Integer.toString(endpoint.listen(new InetSocketAddress(socket.getLocalAddress(), 0))
                    .getPort()));
        while (endpoint.channels().stream().noneMatch(each -> each.state() == ConnectionState.CONNECTED)) poll();
        channel = endpoint.channels().getFirst();
        finishRound();
        for (int slot = 0; slot < slots && receiveBuffer.size() > 0; slot++)
            channel.tryReceive(slot, receiveBuffer, slot * size, size);
    }

    @Override
    public ChosenPath path() {
        return channel.path().orElseThrow();
    }

    @Override
    public void runClient(long operations) {
        if (isPingPong) {
            toSend += operations;
            while (sent - confirmed == slots) poll();
            send();
            while (received < toSend) poll();
            return;
        }
        for (long end = sent + operations; sent < end; ) {
            if (sent - confirmed < slots) send();
            else poll();
        }
        while (confirmed < sent) poll();
    }

    /** Acknowledgements are sent only by polling, so this end polls until the peer has all of its results. */
    @Override
    public void endRound() {
        finishRound();
    }

    @Override
    public void runServer(long operations) {
        long end = received + operations;
        if (isPingPong) toSend = end;
        while (received < end) poll();
        finishRound();
    }

    private void finishRound() {
        while (confirmed < sent) poll();
        control.pollUntilBothFinish(this::poll);
    }

    private void send() {
        long slot = sent % slots * size;
        payload.write(outgoing, slot, sent + 1);
        VerbsWorkload.checkPosted(channel.trySend(sent++, sendBuffer, slot, size));
    }

    private void poll() {
        if (endpoint.poll() > 0) spinTimeout.onProgress();
        else spinTimeout.onIdle();
    }

    @Override
    public void onReceived(Channel from, long slot, long length) {
        if (sent < toSend) send();
        if (length != size) throw new CommandFailure("A message of %d bytes came. Please report it.".formatted(length));
        payload.check(incoming, slot * size, ++received);
        if (from.state() == ConnectionState.CONNECTED) from.tryReceive(slot, receiveBuffer, slot * size, size);
    }

    @Override
    public void onSent(Channel to, long id) {
        confirmed++;
    }

    @Override
    public void onDisconnected(Channel gone) {
        if (!isClosing)
            throw new CommandFailure("The connection to the peer broke. "
                    + gone.failure().map(RdmaException::getMessage).orElse(""));
    }

    @Override
    public void close() {
        isClosing = true;
        if (confirmed < sent) channel.abort();
        sendBuffer.close();
        receiveBuffer.close();
        endpoint.close();
    }
}
