package io.verbena.faults;

import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamHandler;
import io.verbena.stream.StreamSocket;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/** A stream write has no result of its own: only the stream as a whole succeeds or fails. */
final class StreamEnd extends ConnectionEnd implements StreamHandler {
    private final StreamEndpoint endpoint = StreamEndpoint.open(context);
    private final ByteBuffer buffer = ByteBuffer.allocate(MAX_BYTES);
    private StreamSocket socket;

    private StreamEnd(Testbed bed) {
        super(bed.newContext(Testbed.options().device("udp")));
        keepPolling(bed, endpoint::poll, endpoint::join);
    }

    static List<ConnectionEnd> connect(Testbed bed) throws IOException {
        var near = new StreamEnd(bed);
        var far = new StreamEnd(bed);
        near.connectTo(bed, far);
        return List.of(near, far);
    }

    @Override
    boolean offer(ByteBuffer bytes) {
        try {
            socket.write(bytes);
        } catch (IOException _) {
            failedSends++;
        }
        return !bytes.hasRemaining();
    }

    @Override
    ChosenPath path() {
        return socket.path().orElseThrow();
    }

    @Override
    void connectTo(Testbed bed, ConnectionEnd far) throws IOException {
        var listener = (StreamEnd) far;
        endpoint.connect(
                bed.addressOf(far.context).getHostAddress(),
                listener.endpoint.listen(0, listener).address().getPort(),
                this);
    }

    @Override
    void close() {
        socket.close();
    }

    @Override
    void abort() {
        endpoint.abort();
    }

    @Override
    public void onConnected(StreamSocket connected) {
        socket = connected;
        isConnected = true;
    }

    @Override
    public void onReadable(StreamSocket readable) {
        try {
            while (socket.read(buffer.clear()) > 0) arrived.write(buffer.array(), 0, buffer.position());
        } catch (IOException _) {
            // onDisconnected reports the failure.
        }
    }

    @Override
    public void onDisconnected(StreamSocket gone) {
        onEnded(gone.failure().isPresent());
    }
}
