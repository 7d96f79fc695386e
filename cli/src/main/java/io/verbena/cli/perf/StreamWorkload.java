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
 * The {@code stream} tests: a ping-pong for latency, and otherwise a one-way flow. The sender writes from a lease. The
 * receiver takes large blocks without a copy, and copies out only the bytes that it checks.
 */
final class StreamWorkload implements TransportWorkload, StreamHandler {
    private static final int MAX_SLOTS = 16;

    private static final int MAX_READ_BYTES = 1 << 30;

    private final ControlConnection control;
    private final PayloadPattern payload;
    private final SpinTimeout spinTimeout;
    private final long size;
    private final int slots;
    private final boolean isPingPong;
    private final boolean isSmall;
    private final Lease sendBuffer;
    private final Lease receiveBuffer;
    private final MemorySegment outgoing;
    private final MemorySegment incoming;
    private final ByteBuffer smallMessage;
    private final ByteBuffer readBuffer;
    private final StreamEndpoint endpoint;
    private final StreamSocket socket;
    private @Nullable StreamSocket connected;

    private int nextSlot;
    private long sent;
    private long received;

    StreamWorkload(TestPlan plan, Context context, ControlConnection control, boolean isClient) {
        this.control = control;
        size = plan.size();
        payload = new PayloadPattern(size, plan.verify());
        spinTimeout = new SpinTimeout(control, size);
        isPingPong = plan.test().isPingPong();
        isSmall = size < StreamOptions.defaults().copyThreshold();
        slots = isSmall ? 1 : VerbsWorkload.windowFor(plan, MAX_SLOTS);
        sendBuffer = context.lease(slots * size);
        receiveBuffer = context.lease(size);
        outgoing = sendBuffer.segment();
        incoming = receiveBuffer.segment();
        smallMessage = outgoing.asSlice(0, isSmall ? size : 0).asByteBuffer();
        readBuffer = incoming.asSlice(0, Math.min(size, MAX_READ_BYTES)).asByteBuffer();
        endpoint = StreamEndpoint.open(context);
        socket = connect(isClient);
        endRound();
    }

    private StreamSocket connect(boolean isClient) {
        Socket tcp = control.socket;
        try {
            if (isClient)
                endpoint.connect(tcp.getInetAddress().getHostAddress(), Integer.parseInt(control.receiveText()), this);
            else
                control.sendText(Integer.toString(endpoint.listen(new InetSocketAddress(tcp.getLocalAddress(), 0), this)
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
    public void runClient(long operations) {
        for (long end = sent + operations; sent < end; ) {
            send();
            if (isPingPong) receive();
        }
        if (!isPingPong) awaitAck();
    }

    /** A one-way flow counts only bytes that have arrived, so the server acknowledges each round with one byte. */
    private void awaitAck() {
        try {
            while (socket.read(readBuffer.clear().limit(1)) <= 0) poll();
        } catch (IOException failure) {
            throw broken(failure);
        }
    }

    @Override
    public void runServer(long operations) {
        for (long end = received + operations; received < end; ) {
            receive();
            if (isPingPong) send();
        }
        try {
            while (!isPingPong && socket.write(readBuffer.clear().limit(1)) == 0) poll();
        } catch (IOException failure) {
            throw broken(failure);
        }
        endRound();
    }

    @Override
    public void endRound() {
        control.pollUntilBothFinish(this::poll);
    }

    private void send() {
        // Like a pool, return to the first slot whenever all are free, because it is likeliest to be in the cache.
        nextSlot = socket.bytesReleased() == socket.bytesWritten() ? 0 : (nextSlot + 1) % slots;
        long slot = nextSlot * size;
        while (socket.bytesWritten() - socket.bytesReleased() > (slots - 1) * size) poll();
        payload.write(outgoing, slot, ++sent);
        smallMessage.clear();
        try {
            for (long done = 0; done < size; ) {
                done += isSmall ? socket.write(smallMessage) : socket.write(sendBuffer, slot + done, size - done);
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
        payload.check(incoming, 0, ++received);
    }

    private long receiveAt(long position) throws IOException {
        // Take a whole block only if it cannot extend past the end of this message.
        boolean mayTake = !isSmall
                && size - position
                        >= Math.min(socket.available(), endpoint.options().blockBytes());
        try (Lease block = mayTake ? socket.tryTake() : null) {
            if (block == null) return copyAt(position);
            long unchecked = payload.verify() ? 0 : Math.clamp(size - Long.BYTES - position, 0, block.size());
            MemorySegment.copy(block.segment(), unchecked, incoming, position + unchecked, block.size() - unchecked);
            return block.size();
        }
    }

    private int copyAt(long position) throws IOException {
        ByteBuffer target = size <= MAX_READ_BYTES
                ? readBuffer.clear().position((int) position)
                : incoming.asSlice(position, Math.min(size - position, MAX_READ_BYTES))
                        .asByteBuffer();
        int read = socket.read(target);
        if (read < 0) throw new EOFException("It has closed the stream.");
        return read;
    }

    private void poll() {
        if (endpoint.poll() > 0) spinTimeout.onProgress();
        else spinTimeout.onIdle();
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
        sendBuffer.close();
        receiveBuffer.close();
        endpoint.close();
    }
}
