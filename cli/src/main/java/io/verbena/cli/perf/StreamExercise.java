package io.verbena.cli.perf;

import io.verbena.cli.support.CommandFailure;
import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamOptions;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Streams: a ping-pong for latency, and otherwise a flow. It writes from a lease, and takes large arrivals without a copy,
 * of which it copies only what it checks. The follower listens.
 */
final class StreamExercise implements TransportExercise, StreamHandler {
    private static final int MAX_SLOTS = 16;

    private static final int MAX_READ_BYTES = 1 << 30;

    private final Conversation conversation;
    private final Stamps stamps;
    private final Spinner spinner;
    private final long size;
    private final int slots;
    private final boolean isPingPong;
    private final boolean isSmall;
    private final Lease outbox;
    private final Lease inbox;
    private final MemorySegment outgoing;
    private final MemorySegment incoming;
    private final ByteBuffer small;
    private final ByteBuffer room;
    private final StreamEndpoint endpoint;
    private final StreamSocket socket;
    private @Nullable StreamSocket connected;

    private int nextSlot;
    private long sent;
    private long received;

    StreamExercise(Plan plan, Context context, Conversation conversation, boolean leads) {
        StreamOptions options = optionsFor(plan.size());
        this.conversation = conversation;
        size = plan.size();
        stamps = new Stamps(size, plan.verify());
        spinner = new Spinner(conversation, size);
        isPingPong = plan.test().isPingPong();
        isSmall = size < options.copyThreshold();
        slots = isSmall ? 1 : VerbsLink.windowFor(plan, MAX_SLOTS);
        outbox = context.lease(slots * size);
        inbox = context.lease(size);
        outgoing = outbox.segment();
        incoming = inbox.segment();
        small = outgoing.asSlice(0, isSmall ? size : 0).asByteBuffer();
        room = incoming.asSlice(0, Math.min(size, MAX_READ_BYTES)).asByteBuffer();
        endpoint = StreamEndpoint.open(context, options);
        socket = connect(leads);
        endRound();
    }

    /** Few large blocks for large messages, so that they stay in the cache. */
    private static StreamOptions optionsFor(long size) {
        StreamOptions usual = StreamOptions.defaults();
        return size <= usual.blockBytes()
                ? usual
                : usual.toBuilder().blockBytes(64 << 10).receiveDepth(16).build();
    }

    private StreamSocket connect(boolean leads) {
        Socket line = conversation.socket;
        try {
            if (leads)
                endpoint.connect(line.getInetAddress().getHostAddress(), Integer.parseInt(conversation.listen()), this);
            else
                conversation.say(
                        Integer.toString(endpoint.listen(new InetSocketAddress(line.getLocalAddress(), 0), this)
                                .address()
                                .getPort()));
        } catch (IOException failure) {
            throw broken(failure);
        }
        while (connected == null) poll();
        return connected;
    }

    @Override
    public ChosenPath path() {
        return socket.path().orElseThrow();
    }

    @Override
    public void lead(long operations) {
        for (long end = sent + operations; sent < end; ) {
            send();
            if (isPingPong) receive();
        }
        if (!isPingPong) awaitReceipt();
    }

    /** A flow counts only what has arrived, so the follower answers each round with a byte. */
    private void awaitReceipt() {
        try {
            while (socket.read(room.clear().limit(1)) <= 0) poll();
        } catch (IOException failure) {
            throw broken(failure);
        }
    }

    @Override
    public void follow(long operations) {
        for (long end = received + operations; received < end; ) {
            receive();
            if (isPingPong) send();
        }
        try {
            while (!isPingPong && socket.write(room.clear().limit(1)) == 0) poll();
        } catch (IOException failure) {
            throw broken(failure);
        }
        endRound();
    }

    @Override
    public void endRound() {
        conversation.finishTogether(this::poll);
    }

    private void send() {
        // Like a pool, it goes back to the warmest slot whenever all are free.
        nextSlot = socket.bytesReleased() == socket.bytesWritten() ? 0 : (nextSlot + 1) % slots;
        long slot = nextSlot * size;
        while (socket.bytesWritten() - socket.bytesReleased() > (slots - 1) * size) poll();
        stamps.write(outgoing, slot, ++sent);
        small.clear();
        try {
            for (long done = 0; done < size; ) {
                done += isSmall ? socket.write(small) : socket.write(outbox, slot + done, size - done);
                if (done < size) poll();
            }
        } catch (IOException failure) {
            throw broken(failure);
        }
    }

    private void receive() {
        try {
            for (long done = 0; done < size; ) {
                while (!socket.isReadable()) poll();
                done += receiveAt(done);
            }
        } catch (IOException failure) {
            throw broken(failure);
        }
        stamps.check(incoming, 0, ++received);
    }

    private long receiveAt(long position) throws IOException {
        // A block may end beyond the message, unless the message has room for all that is there, or for a whole block.
        boolean mayTake = !isSmall
                && size - position
                        >= Math.min(socket.available(), endpoint.options().blockBytes());
        try (Lease block = mayTake ? socket.tryTake() : null) {
            if (block == null) return copyAt(position);
            long unchecked = stamps.verify() ? 0 : Math.clamp(size - Long.BYTES - position, 0, block.size());
            MemorySegment.copy(block.segment(), unchecked, incoming, position + unchecked, block.size() - unchecked);
            return block.size();
        }
    }

    private int copyAt(long position) throws IOException {
        ByteBuffer target = size <= MAX_READ_BYTES
                ? room.clear().position((int) position)
                : incoming.asSlice(position, Math.min(size - position, MAX_READ_BYTES))
                        .asByteBuffer();
        int read = socket.read(target);
        if (read < 0) throw new EOFException("It has closed the stream.");
        return read;
    }

    private void poll() {
        if (endpoint.poll() > 0) spinner.onProgress();
        else spinner.onIdle();
    }

    private static CommandFailure broken(IOException failure) {
        return new CommandFailure("The connection to the peer broke. " + failure.getMessage(), failure);
    }

    @Override
    public void onConnected(StreamSocket made) {
        connected = made;
    }

    @Override
    public void onReadable(StreamSocket readable) {}

    @Override
    public void onDisconnected(StreamSocket gone) {
        if (gone.isOpen() && gone.failure().isPresent())
            throw broken(gone.failure().get());
    }

    @Override
    public void close() {
        socket.close();
        outbox.close();
        inbox.close();
        endpoint.close();
    }
}
