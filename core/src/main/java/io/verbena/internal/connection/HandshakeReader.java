package io.verbena.internal.connection;

import java.io.IOException;
import java.net.ProtocolException;
import org.jspecify.annotations.Nullable;

/** Reads greetings from TCP. */
public final class HandshakeReader {
    public static final int MAGIC = HandshakeMessage.MAGIC;

    public final HandshakeIo courier;
    private final LocalIdentity self;

    /** The courier may have received the start of a greeting. */
    public HandshakeReader(LocalIdentity self, HandshakeIo courier) {
        this.self = self;
        this.courier = courier;
    }

    /** Null until a whole greeting has come. */
    public HandshakeMessage.@Nullable Received receive() throws IOException {
        if (!courier.fill(HandshakeMessage.PREFIX_BYTES)) return null;
        int length = HandshakeMessage.lengthOf(courier.received());
        if (length < 0) throw foreign();
        if (!courier.fill(length)) return null;
        HandshakeMessage.Received received = self.read(courier.take());
        if (received == null) throw foreign();
        return received;
    }

    public static ProtocolException foreign() {
        return new ProtocolException("it does not speak Verbena's handshake");
    }
}
