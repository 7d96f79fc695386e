package io.verbena.stream;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.internal.connection.Handshake;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.HandshakeReader;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.Refusal;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.ConnectException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The listening side of Verbena's handshake. It meets each offer with a queue pair or a reason, and follows the verdict. */
final class ServerHandshake implements PendingStream.Step {
    private static final int MAX_ROUNDS = 256;

    private record Pairing(Adapter own, Gid peer) {}

    private final PendingStream opening;
    private final StreamEndpointState shared;
    private final HandshakeReader greeter;
    private final Set<Pairing> tried = new HashSet<>();
    private @Nullable Handshake handshake;
    private @Nullable Refusal refusal;
    private Gid offered = Gid.ZERO;
    private int rounds;

    ServerHandshake(PendingStream opening) {
        this.opening = opening;
        this.shared = opening.shared;
        this.greeter = new HandshakeReader(shared.party, opening.courier());
    }

    @Override
    public void proceed() throws IOException {
        while (greeter.courier.flush()) {
            if (refusal != null)
                throw new ConnectException("This end has refused the client, because " + refusal.reason());
            HandshakeMessage.Received received = greeter.receive();
            if (received == null) return;
            if (handshake == null) answer(received);
            else if (follow(handshake, received)) return;
        }
    }

    private void answer(HandshakeMessage.Received received) throws IOException {
        HandshakeMessage hello = received.greeting();
        if (hello.step() != HandshakeMessage.Step.HELLO || ++rounds > MAX_ROUNDS) throw HandshakeReader.foreign();
        refusal = shared.party.objectionTo(received);
        if (refusal != null) {
            greeter.courier.send(shared.party.refuse(hello, refusal));
            return;
        }
        handshake = Handshake.answer(shared.party, hello, termsFor(hello.terms()));
        greeter.courier.send(handshake.latest());
    }

    private HandshakeFields termsFor(HandshakeFields theirs) {
        if (!StreamHandshakeFields.hasOffer(theirs)) return StreamHandshakeFields.of(shared);
        try {
            return meet(
                    StreamHandshakeFields.addressIn(theirs),
                    StreamHandshakeFields.geometryIn(theirs),
                    theirs.number(StreamHandshakeFields.INSISTS) == 1);
        } catch (IllegalArgumentException unusable) {
            return declining(String.valueOf(unusable.getMessage()));
        }
    }

    private HandshakeFields meet(PeerAddress peer, QueueGeometry geometry, boolean peerInsists) {
        PeerAddress.Door door = peer.doors().getFirst();
        offered = door.welcome().gid();
        Deque<Adapter> untried = shared.adapters(peerInsists || door.kind() == Adapter.Kind.UDP).stream()
                .filter(adapter -> door.suits(adapter.kind) && !tried.contains(new Pairing(adapter, offered)))
                .sorted(Comparator.comparing(adapter -> adapter.kind != door.kind()))
                .collect(Collectors.toCollection(ArrayDeque::new));
        String why = "no device suits " + door.kind();
        while (!untried.isEmpty()) {
            Adapter adapter = untried.remove();
            tried.add(new Pairing(adapter, offered));
            try {
                Adapter reaching = peer.reach(door, adapter, shared.contextState);
                Optional<String> lately = shared.contextState.failedPaths.recall(reaching, offered);
                if (lately.isPresent() && !peerInsists && shared.mayUseTcp())
                    throw new IllegalArgumentException(lately.get() + " a moment ago");
                RdmaDataPath attempt = opening.tryOn(reaching, false);
                attempt.connect(door.welcome(), geometry);
                return StreamHandshakeFields.offering(attempt, shared)
                        .with(StreamHandshakeFields.HAS_MORE, untried.isEmpty() ? 0 : 1);
            } catch (RdmaException | IllegalArgumentException failure) {
                opening.dropAttempt();
                why = String.valueOf(failure.getMessage());
            }
        }
        return declining(why);
    }

    private HandshakeFields declining(String why) {
        return StreamHandshakeFields.of(shared)
                .with(StreamHandshakeFields.REASONS, why, StreamHandshakeFields.MAX_TEXT_BYTES);
    }

    /** Returns whether the handshake is over. */
    private boolean follow(Handshake begun, HandshakeMessage.Received received) throws IOException {
        if (begun.on(received) != Handshake.Event.CONFIRMED) throw HandshakeReader.foreign();
        HandshakeFields words = begun.confirmation();
        long verdict = words.number(StreamHandshakeFields.VERDICT);
        RdmaDataPath attempt = opening.attempt();
        opening.passedOver.clear();
        opening.passedOver.addAll(words.lines(StreamHandshakeFields.REASONS));
        if (verdict == StreamHandshakeFields.USE_RDMA) {
            if (attempt == null) throw new ProtocolException("it chose RDMA, which this end had declined");
            opening.finishOnRdma();
            return true;
        }
        String failure = String.join(" ", words.lines(StreamHandshakeFields.FAILURE));
        if (attempt != null && !failure.isEmpty())
            shared.contextState.failedPaths.remember(attempt.adapter, offered, failure);
        opening.dropAttempt();
        handshake = null;
        if (verdict == StreamHandshakeFields.TRY_AGAIN) return false;
        if (verdict != StreamHandshakeFields.USE_TCP) throw HandshakeReader.foreign();
        opening.finishOnTcp(true);
        return true;
    }
}
