package io.verbena.link;

import java.io.IOException;
import java.net.ProtocolException;
import org.jspecify.annotations.Nullable;

/** Reads greetings from TCP. */
public final class Greeter {
    public static final int MAGIC = Greeting.MAGIC;

    public final Courier courier;
    private final Party self;

    /** The courier may have received the start of a greeting. */
    public Greeter(Party self, Courier courier) {
        this.self = self;
        this.courier = courier;
    }

    /** Null until a whole greeting has come. */
    public Greeting.@Nullable Received receive() throws IOException {
        if (!courier.fill(Greeting.PREFIX_BYTES)) return null;
        int length = Greeting.lengthOf(courier.received());
        if (length < 0) throw foreign();
        if (!courier.fill(length)) return null;
        Greeting.Received received = self.read(courier.take());
        if (received == null) throw foreign();
        return received;
    }

    public static ProtocolException foreign() {
        return new ProtocolException("it does not speak Verbena's handshake");
    }
}
