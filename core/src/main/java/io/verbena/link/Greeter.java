package io.verbena.link;

import io.verbena.site.Sockets;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Carries greetings over TCP. It reads no byte beyond one, so the channel can be handed on whole. */
final class Greeter {
    final Sockets.Channel channel;

    private final Party self;
    private ByteBuffer incoming = ByteBuffer.allocate(Greeting.PREFIX_BYTES);
    private ByteBuffer outgoing = ByteBuffer.allocate(0);

    Greeter(Party self, Sockets.Channel channel) {
        this.self = self;
        this.channel = channel;
    }

    /** The one before has been flushed. */
    void send(byte[] greeting) {
        outgoing = ByteBuffer.wrap(greeting);
    }

    /** Returns whether all has been written. */
    boolean flush() throws IOException {
        return !outgoing.hasRemaining() || channel.write(outgoing);
    }

    /** Null until a whole greeting has come. */
    Greeting.@Nullable Received receive() throws IOException {
        if (!fill()) return null;
        if (incoming.capacity() == Greeting.PREFIX_BYTES) {
            int length = Greeting.lengthOf(incoming);
            if (length < 0) throw foreign();
            incoming = ByteBuffer.allocate(length).put(incoming.flip());
            if (!fill()) return null;
        }
        Greeting.Received received = self.read(incoming.array());
        if (received == null) throw foreign();
        incoming = ByteBuffer.allocate(Greeting.PREFIX_BYTES);
        return received;
    }

    private boolean fill() throws IOException {
        if (channel.read(incoming) < 0) throw new EOFException("it closed the connection during the handshake");
        return !incoming.hasRemaining();
    }

    static IOException foreign() {
        return new IOException("it does not speak Verbena's handshake");
    }
}
