package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.Handshake;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.LocalIdentity;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Platform;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.List;

/** One side of Verbena's handshake on a plain socket, for a test to play step by step. */
final class Scripts {
    private final LocalIdentity party;
    private final HandshakeFields offer;

    /** It offers the address of a queue pair on that device, which is never connected. */
    Scripts(Loopback loopback, Device device) {
        Platform platform = InternalAccess.contextState(loopback.context).platform;
        party = new LocalIdentity(LocalIdentity.Service.STREAM, platform, loopback.context.options());
        RcQueuePair pair =
                device.newDomain().newRcQueuePair(device.newCompletionQueue(256), QueuePairOptions.defaults());
        var address = new PeerAddress(
                party.identity, platform.place(), List.of(new PeerAddress.Door(Adapter.Kind.SHM, pair.address())));
        offer = HandshakeFields.NONE
                .with(StreamHandshakeFields.VERSION, 2)
                .with(StreamHandshakeFields.ADDRESS, address.toBytes())
                .with(StreamHandshakeFields.BLOCK_BYTES, 8192)
                .with(StreamHandshakeFields.SEND_DEPTH, 128)
                .with(StreamHandshakeFields.RECEIVE_DEPTH, 128);
    }

    static byte[] readGreeting(Socket socket) throws IOException {
        byte[] prefix = socket.getInputStream().readNBytes(8);
        int length = ByteBuffer.wrap(prefix).getChar(6);
        return ByteBuffer.allocate(length)
                .put(prefix)
                .put(socket.getInputStream().readNBytes(length - 8))
                .array();
    }

    HandshakeFields offer() {
        return offer;
    }

    Handshake call(HandshakeFields terms) {
        return Handshake.call(party, HandshakeMessage.NOBODY, terms);
    }

    Handshake answer(Socket socket, HandshakeFields terms) throws IOException {
        return Handshake.answer(party, party.read(readGreeting(socket)).greeting(), terms);
    }

    Handshake.Event hear(Socket socket, Handshake handshake) throws IOException {
        return handshake.on(party.read(readGreeting(socket)));
    }

    /** Sends the hello and reads the acknowledgement. The confirmation is then the handshake's latest. */
    Handshake greet(Socket socket, HandshakeFields terms, int verdict) throws IOException {
        Handshake handshake = call(terms);
        for (byte each : handshake.latest()) socket.getOutputStream().write(each);
        assertThat(hear(socket, handshake)).isEqualTo(Handshake.Event.ACKNOWLEDGED);
        handshake.confirm(HandshakeFields.NONE.with(StreamHandshakeFields.VERDICT, verdict));
        return handshake;
    }
}
