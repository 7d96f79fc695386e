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

/** Multirail: a ping-pong for latency, and otherwise a stream. Each end keeps a row of buffers posted. The follower listens. */
final class MultirailExercise implements TransportExercise, ChannelHandler {
    private static final int MAX_SLOTS = 64;

    private final Conversation conversation;
    private final Stamps stamps;
    private final Spinner spinner;
    private final long size;
    private final int slots;
    private final boolean isPingPong;
    private final Lease outbox;
    private final Lease inbox;
    private final MemorySegment outgoing;
    private final MemorySegment incoming;
    private final MultirailEndpoint endpoint;
    private final Channel channel;

    private long sent;
    private long confirmed;
    private long received;
    private boolean isClosing;

    /** In a ping-pong, a message that comes is answered until this many have been sent. */
    private long toSend;

    MultirailExercise(Plan plan, Context context, Conversation conversation, boolean leads) {
        this.conversation = conversation;
        size = plan.size();
        stamps = new Stamps(size, plan.verify());
        spinner = new Spinner(conversation, size);
        slots = VerbsLink.windowFor(plan, MAX_SLOTS);
        isPingPong = plan.test().isPingPong();
        outbox = context.lease(leads || isPingPong ? slots * size : 0);
        inbox = context.lease(!leads || isPingPong ? slots * size : 0);
        outgoing = outbox.segment();
        incoming = inbox.segment();
        endpoint = MultirailEndpoint.open(
                context, MultirailOptions.builder().maxChannels(1).build(), this);

        Socket socket = conversation.socket;
        if (leads) endpoint.connect(socket.getInetAddress().getHostAddress(), Integer.parseInt(conversation.listen()));
        else
            conversation.say(Integer.toString(endpoint.listen(new InetSocketAddress(socket.getLocalAddress(), 0))
                    .getPort()));
        while (endpoint.channels().stream().noneMatch(each -> each.state() == ConnectionState.CONNECTED)) poll();
        channel = endpoint.channels().getFirst();
        finishRound();
        for (int slot = 0; slot < slots && inbox.size() > 0; slot++) channel.tryReceive(slot, inbox, slot * size, size);
    }

    @Override
    public ChosenPath path() {
        return channel.path().orElseThrow();
    }

    @Override
    public void lead(long operations) {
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

    /** Acknowledging takes polls, so this end goes on until the other has all of its results. */
    @Override
    public void endRound() {
        finishRound();
    }

    @Override
    public void follow(long operations) {
        long end = received + operations;
        if (isPingPong) toSend = end;
        while (received < end) poll();
        finishRound();
    }

    private void finishRound() {
        while (confirmed < sent) poll();
        conversation.finishTogether(this::poll);
    }

    private void send() {
        long slot = sent % slots * size;
        stamps.write(outgoing, slot, sent + 1);
        VerbsLink.accepted(channel.trySend(sent++, outbox, slot, size));
    }

    private void poll() {
        if (endpoint.poll() > 0) spinner.onProgress();
        else spinner.onIdle();
    }

    @Override
    public void onReceived(Channel from, long slot, long length) {
        if (sent < toSend) send();
        if (length != size) throw new CommandFailure("A message of %d bytes came. Please report it.".formatted(length));
        stamps.check(incoming, slot * size, ++received);
        if (from.state() == ConnectionState.CONNECTED) from.tryReceive(slot, inbox, slot * size, size);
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
        outbox.close();
        inbox.close();
        endpoint.close();
    }
}
