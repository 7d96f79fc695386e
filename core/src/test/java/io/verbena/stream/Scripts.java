package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.link.Greeting;
import io.verbena.link.Handshake;
import io.verbena.link.Insides;
import io.verbena.link.Party;
import io.verbena.link.Terms;
import io.verbena.mesh.Address;
import io.verbena.site.Adapter;
import io.verbena.site.World;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.List;

/** One side of Verbena's handshake on a plain socket, for a test to play step by step. */
final class Scripts {
    private final Party party;
    private final Terms offer;

    /** It offers the address of a queue pair on that device, which is never connected. */
    Scripts(Loopback loopback, Device device) {
        World world = Insides.site(loopback.context).world;
        party = new Party(Party.Service.STREAM, world, loopback.context.options());
        RcQueuePair pair =
                device.newDomain().newRcQueuePair(device.newCompletionQueue(256), QueuePairOptions.defaults());
        var address =
                new Address(party.identity, world.place(), List.of(new Address.Door(Adapter.Kind.SHM, pair.address())));
        offer = Terms.NONE
                .with(Fields.VERSION, 2)
                .with(Fields.ADDRESS, address.toBytes())
                .with(Fields.BLOCK_BYTES, 8192)
                .with(Fields.SEND_DEPTH, 128)
                .with(Fields.RECEIVE_DEPTH, 128);
    }

    static byte[] readGreeting(Socket socket) throws IOException {
        byte[] prefix = socket.getInputStream().readNBytes(8);
        int length = ByteBuffer.wrap(prefix).getChar(6);
        return ByteBuffer.allocate(length)
                .put(prefix)
                .put(socket.getInputStream().readNBytes(length - 8))
                .array();
    }

    Terms offer() {
        return offer;
    }

    Handshake call(Terms terms) {
        return Handshake.call(party, Greeting.NOBODY, terms);
    }

    Handshake answer(Socket socket, Terms terms) throws IOException {
        return Handshake.answer(party, party.read(readGreeting(socket)).greeting(), terms);
    }

    Handshake.Event hear(Socket socket, Handshake handshake) throws IOException {
        return handshake.on(party.read(readGreeting(socket)));
    }

    /** Sends the hello and reads the acknowledgement. The confirmation is then the handshake's latest. */
    Handshake greet(Socket socket, Terms terms, int verdict) throws IOException {
        Handshake handshake = call(terms);
        for (byte each : handshake.latest()) socket.getOutputStream().write(each);
        assertThat(hear(socket, handshake)).isEqualTo(Handshake.Event.ACKNOWLEDGED);
        handshake.confirm(Terms.NONE.with(Fields.VERDICT, verdict));
        return handshake;
    }
}
