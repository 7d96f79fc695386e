package io.verbena.stream;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.link.Greeter;
import io.verbena.link.Greeting;
import io.verbena.link.Handshake;
import io.verbena.link.Refusal;
import io.verbena.link.Terms;
import io.verbena.mesh.Address;
import io.verbena.site.Adapter;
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
final class OwnAnswer implements Opening.Step {
    private static final int MOST_ROUNDS = 256;

    private record Pairing(Adapter own, Gid peer) {}

    private final Opening opening;
    private final Hub hub;
    private final Greeter greeter;
    private final Set<Pairing> tried = new HashSet<>();
    private @Nullable Handshake handshake;
    private @Nullable Refusal refusal;
    private Gid offered = Gid.ZERO;
    private int rounds;

    OwnAnswer(Opening opening) {
        this.opening = opening;
        this.hub = opening.hub;
        this.greeter = new Greeter(hub.party, opening.courier());
    }

    @Override
    public void proceed() throws IOException {
        while (greeter.courier.flush()) {
            if (refusal != null)
                throw new ConnectException("This end has refused the client, because " + refusal.reason());
            Greeting.Received received = greeter.receive();
            if (received == null) return;
            if (handshake == null) answer(received);
            else if (follow(handshake, received)) return;
        }
    }

    private void answer(Greeting.Received received) throws IOException {
        Greeting hello = received.greeting();
        if (hello.step() != Greeting.Step.HELLO || ++rounds > MOST_ROUNDS) throw Greeter.foreign();
        refusal = hub.party.objectionTo(received);
        if (refusal != null) {
            greeter.courier.send(hub.party.refuse(hello, refusal));
            return;
        }
        handshake = Handshake.answer(hub.party, hello, termsFor(hello.terms()));
        greeter.courier.send(handshake.latest());
    }

    private Terms termsFor(Terms theirs) {
        if (!Fields.hasOffer(theirs)) return Fields.of(hub);
        try {
            return meet(Fields.addressIn(theirs), Fields.geometryIn(theirs), theirs.number(Fields.INSISTS) == 1);
        } catch (IllegalArgumentException unusable) {
            return declining(String.valueOf(unusable.getMessage()));
        }
    }

    private Terms meet(Address peer, Geometry geometry, boolean peerInsists) {
        Address.Door door = peer.doors().getFirst();
        offered = door.welcome().gid();
        Deque<Adapter> untried = hub.adapters(peerInsists || door.kind() == Adapter.Kind.UDP).stream()
                .filter(adapter -> door.suits(adapter.kind) && !tried.contains(new Pairing(adapter, offered)))
                .sorted(Comparator.comparing(adapter -> adapter.kind != door.kind()))
                .collect(Collectors.toCollection(ArrayDeque::new));
        String why = "no device suits " + door.kind();
        while (!untried.isEmpty()) {
            Adapter adapter = untried.remove();
            tried.add(new Pairing(adapter, offered));
            try {
                Adapter reaching = peer.reach(door, adapter, hub.site);
                Optional<String> lately = hub.site.failedPaths.recall(reaching, offered);
                if (lately.isPresent() && !peerInsists && hub.mayUseTcp())
                    throw new IllegalArgumentException(lately.get() + " a moment ago");
                RdmaCarrier attempt = opening.tryOn(reaching, false);
                attempt.connect(door.welcome(), geometry);
                return Fields.offering(attempt, hub).with(Fields.HAS_MORE, untried.isEmpty() ? 0 : 1);
            } catch (RdmaException | IllegalArgumentException failure) {
                opening.dropAttempt();
                why = String.valueOf(failure.getMessage());
            }
        }
        return declining(why);
    }

    private Terms declining(String why) {
        return Fields.of(hub).with(Fields.REASONS, why, Fields.MOST_TEXT_BYTES);
    }

    /** Returns whether the handshake is over. */
    private boolean follow(Handshake begun, Greeting.Received received) throws IOException {
        if (begun.on(received) != Handshake.Event.CONFIRMED) throw Greeter.foreign();
        Terms words = begun.confirmation();
        long verdict = words.number(Fields.VERDICT);
        RdmaCarrier attempt = opening.attempt();
        opening.passedOver.clear();
        opening.passedOver.addAll(words.lines(Fields.REASONS));
        if (verdict == Fields.USE_RDMA) {
            if (attempt == null) throw new ProtocolException("it chose RDMA, which this end had declined");
            opening.finishOnRdma();
            return true;
        }
        String failure = String.join(" ", words.lines(Fields.FAILURE));
        if (attempt != null && !failure.isEmpty()) hub.site.failedPaths.remember(attempt.adapter, offered, failure);
        opening.dropAttempt();
        handshake = null;
        if (verdict == Fields.TRY_AGAIN) return false;
        if (verdict != Fields.USE_TCP) throw Greeter.foreign();
        opening.finishOnTcp(true);
        return true;
    }
}
