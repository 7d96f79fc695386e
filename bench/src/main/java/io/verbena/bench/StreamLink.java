package io.verbena.bench;

import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;

/**
 * A polled {@link StreamSocket} with default options. As in {@code ucx_perftest}, the sender writes one buffer again
 * and again, and neither end touches the payload.
 */
abstract class StreamLink extends Link implements StreamHandler {
    final Context context = Context.open();
    private final StreamEndpoint endpoint = StreamEndpoint.open(context);
    private final ByteBuffer target = ByteBuffer.allocateDirect(MAX_MESSAGE_BYTES);

    @SuppressWarnings("NullAway.Init") // connect() sets it.
    StreamSocket socket;

    /** How much of the next message has arrived. */
    private int partialBytes;

    final Link connect(ControlChannel control, boolean isLeader) throws IOException {
        InetAddress far = FarHost.farAddress();
        if (isLeader) endpoint.connect(far.getHostAddress(), Integer.parseInt(control.receive()), this);
        else
            control.send(endpoint.listen(new InetSocketAddress(far, 0), this)
                    .address()
                    .getPort());
        while (socket == null) endpoint.poll();
        control.send("connected");
        control.receivePolling(endpoint::poll);
        ExpectedDevice.check(context, socket.path().orElseThrow());
        return this;
    }

    /** Writes from the given offset of the message, and returns how many bytes the stream has taken. */
    abstract int write(int offset) throws IOException;

    /** Copies bytes of the next message into the receiver's buffer, and returns their number. */
    int read() throws IOException {
        int bytes = socket.read(target.limit(size).position(partialBytes));
        if (bytes < 0) throw new EOFException("The peer has closed the stream.");
        return bytes;
    }

    @Override
    final void send() {
        try {
            for (int done = write(0); done < size; done += write(done)) endpoint.poll();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        sent++;
    }

    @Override
    final void poll() {
        if (!socket.isReadable()) {
            endpoint.poll();
            return;
        }
        try {
            partialBytes += read();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        for (; partialBytes >= size; partialBytes -= size) received++;
    }

    @Override
    public final void onConnected(StreamSocket connected) {
        socket = connected;
    }

    @Override
    public final void onReadable(StreamSocket readable) {}

    @Override
    public final void onDisconnected(StreamSocket gone) {
        throw new IllegalStateException("The stream was lost.", gone.failure().orElse(null));
    }

    /** Uses the plain {@code write} and {@code read} of a {@code ByteChannel}, on direct buffers. */
    static final class Copying extends StreamLink {
        private final ByteBuffer source = ByteBuffer.allocateDirect(MAX_MESSAGE_BYTES);

        @Override
        int write(int offset) throws IOException {
            return socket.write(source.limit(size).position(offset));
        }
    }

    /** Writes from a lease, and is shown the bytes where they arrive, as UCX's {@code recv_data} does. */
    static final class InPlace extends StreamLink {
        private final Lease source = context.lease(MAX_MESSAGE_BYTES);

        @Override
        int write(int offset) throws IOException {
            return (int) socket.write(source, offset, size - offset);
        }

        @Override
        int read() throws IOException {
            return (int) socket.skip(socket.peek().byteSize());
        }
    }
}
