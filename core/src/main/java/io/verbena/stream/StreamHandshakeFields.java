package io.verbena.stream;

import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.PeerAddress;
import java.util.List;

/** The fields of a stream's greetings. Each round of hello, acknowledgement and confirmation tries one queue pair. */
final class StreamHandshakeFields {
    static final int THIS_VERSION = 2;

    // In a hello and an acknowledgement.
    static final int VERSION = 1;
    static final int ADDRESS = 2;
    static final int BLOCK_BYTES = 3;
    static final int SEND_DEPTH = 4;
    static final int RECEIVE_DEPTH = 5;

    /** 1 if the sender will not take TCP. */
    static final int INSISTS = 6;

    /** 1 if the answerer has a further device for the same offer. */
    static final int HAS_MORE = 7;

    /** In an acknowledgement, why it has no queue pair. In a confirmation, a line for each path that was passed over. */
    static final int REASONS = 8;

    // In a confirmation.
    static final int VERDICT = 9;

    /** Why the probe failed, if it did. */
    static final int FAILURE = 10;

    // The verdicts.
    static final int USE_RDMA = 1;
    static final int USE_TCP = 2;
    static final int TRY_AGAIN = 3;

    static final int MAX_TEXT_BYTES = 1024;

    private StreamHandshakeFields() {}

    static HandshakeFields of(StreamEndpointState shared) {
        return HandshakeFields.NONE.with(VERSION, THIS_VERSION).with(INSISTS, shared.mayUseTcp() ? 0 : 1);
    }

    static HandshakeFields offering(RdmaDataPath carrier, StreamEndpointState shared) {
        var door = new PeerAddress.Door(carrier.adapter.kind, carrier.address());
        QueueGeometry geometry = carrier.geometry();
        return of(shared)
                .with(
                        ADDRESS,
                        new PeerAddress(shared.party.identity, shared.contextState.platform.place(), List.of(door))
                                .toBytes())
                .with(BLOCK_BYTES, geometry.blockBytes())
                .with(SEND_DEPTH, geometry.sendDepth())
                .with(RECEIVE_DEPTH, geometry.receiveDepth());
    }

    static boolean hasOffer(HandshakeFields terms) {
        return terms.bytes(ADDRESS).length > 0;
    }

    /** One with a single door. Throws {@link IllegalArgumentException} for any that this release cannot use. */
    static PeerAddress addressIn(HandshakeFields terms) {
        long version = terms.number(VERSION);
        if (version != THIS_VERSION)
            throw new IllegalArgumentException(
                    "the two ends have versions %d and %d of the stream".formatted(version, THIS_VERSION));
        PeerAddress address = PeerAddress.fromBytes(terms.bytes(ADDRESS));
        if (address.doors().size() != 1) throw new IllegalArgumentException("the kind of device is unknown");
        return address;
    }

    static QueueGeometry geometryIn(HandshakeFields terms) {
        return new QueueGeometry(terms.number(BLOCK_BYTES), terms.number(SEND_DEPTH), terms.number(RECEIVE_DEPTH));
    }
}
