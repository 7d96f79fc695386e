package io.verbena.stream;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.SplittableRandom;

/** Drives one end of a stream, and records what arrives. It acts only on events, so a lost event stalls the test. */
final class RecordingSocket {
    final StreamSocket socket;
    final ByteArrayOutputStream received = new ByteArrayOutputStream();
    boolean isConnected;
    boolean hasSeenEnd;
    IOException readFailure;
    IOException writeFailure;
    int disconnects;

    private final Queue<ByteBuffer> unsent = new ArrayDeque<>();
    private final ByteBuffer room = ByteBuffer.allocate(20_000);
    private boolean isReading;
    private Action whenSent;

    interface Action {
        void run(StreamSocket socket) throws IOException;
    }

    RecordingSocket(StreamSocket socket, boolean isReading) {
        this.socket = socket;
        this.isReading = isReading;
        socket.attach(this);
    }

    static byte[] bytes(int seed, int size) {
        byte[] bytes = new byte[size];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    String device() {
        return socket.path().orElseThrow().device();
    }

    long count(String counter) {
        return socket.counters().get(counter);
    }

    RecordingSocket send(byte[] bytes) {
        unsent.add(ByteBuffer.wrap(bytes));
        write();
        return this;
    }

    /** Runs the action once the stream has taken all that was sent. */
    void then(Action action) {
        whenSent = action;
        write();
    }

    boolean isOver() {
        return hasSeenEnd || readFailure != null;
    }

    void setReading(boolean reading) {
        isReading = reading;
        read();
    }

    void read() {
        try {
            for (int read = 1; isReading && isConnected && socket.isOpen() && read > 0; ) {
                read = socket.read(room.clear());
                received.write(room.array(), 0, room.position());
                hasSeenEnd |= read < 0;
            }
        } catch (IOException failure) {
            readFailure = failure;
        }
    }

    void write() {
        if (!isConnected || writeFailure != null) return;
        try {
            for (; !unsent.isEmpty(); unsent.remove()) {
                socket.write(unsent.element());
                if (unsent.element().hasRemaining()) return;
            }
            Action action = whenSent;
            whenSent = null;
            if (action != null) action.run(socket);
        } catch (IOException failure) {
            writeFailure = failure;
        }
    }
}
