package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Takes each greeting to its meeting, and answers new hellos, up to a cap. */
final class InboundHandshakes {
    /** At the cap, a visit that has taken this long makes way for a new one. */
    private static final long CROWDED_PATIENCE_NANOS = SECONDS.toNanos(1);

    private static final int MAX_VISITS = 128;

    /** By their handshakes' keys. */
    final Map<UUID, PendingConnection> meetings = new HashMap<>();

    private final Connector mesh;
    private final SequencedSet<InboundConnection> visits = new LinkedHashSet<>();
    private boolean isOpen = true;

    InboundHandshakes(Connector mesh) {
        this.mesh = mesh;
    }

    void onGreeting(DeviceQueues dock, HandshakeMessage.Received received, HandshakeQueuePair.Target sender) {
        HandshakeMessage greeting = received.greeting();
        PendingConnection meeting = meetings.get(greeting.callerNonce());
        Refusal refusal = null;
        if (meeting != null) {
            Handshake.Event event = meeting.handshake.on(received);
            meeting.on(event);
            // A confirmation of a visit that has expired, and that a late hello has begun anew.
            if (event == Handshake.Event.NONE && greeting.step() == HandshakeMessage.Step.CONFIRMATION)
                refusal = Refusal.FORGOTTEN;
        } else if (greeting.step() == HandshakeMessage.Step.HELLO) {
            refusal = answer(dock, received, sender);
            if (refusal != null) mesh.tally.refused++;
        } else if (greeting.step() != HandshakeMessage.Step.REFUSAL) {
            refusal = Refusal.FORGOTTEN;
        }
        if (refusal != null) dock.welcome.trySend(sender, mesh.self.refuse(greeting, refusal));
    }

    private @Nullable Refusal answer(
            DeviceQueues dock, HandshakeMessage.Received hello, HandshakeQueuePair.Target sender) {
        Refusal objection = mesh.self.objectionTo(hello);
        if (objection != null) return objection;
        if (!isOpen) return new Refusal(Refusal.Scope.PEER, "it is closing");
        String full = mesh.owner.whyNoRoomFor(hello.greeting().from());
        if (full != null) return new Refusal(Refusal.Scope.PEER, full);
        if (!makeRoom()) return null;
        try {
            var visit = new InboundConnection(mesh, dock, sender, hello.greeting());
            visits.add(visit);
            visit.enter(meetings);
            visit.repeat();
            return null;
        } catch (RdmaException failure) {
            return new Refusal(Refusal.Scope.PATH, failure.getMessage());
        }
    }

    private boolean makeRoom() {
        if (visits.size() < MAX_VISITS) return true;
        if (mesh.loop.now() - visits.getFirst().cameAt >= CROWDED_PATIENCE_NANOS) {
            visits.getFirst().expire();
            return true;
        }
        mesh.tally.deferred++;
        return false;
    }

    void remove(InboundConnection visit) {
        visits.remove(visit);
    }

    int unconfirmed() {
        return visits.size();
    }

    boolean isProbing(UUID peer) {
        return arriving().anyMatch(peer::equals);
    }

    Stream<UUID> arriving() {
        return visits.stream().filter(InboundConnection::isProbing).map(visit -> visit.handshake.peer());
    }

    /** Refuses new hellos, and visits that have not been confirmed. One that has may be established at its caller. */
    void shut() {
        isOpen = false;
        for (InboundConnection visit : List.copyOf(visits)) {
            if (!visit.isProbing()) visit.giveUp(new Refusal(Refusal.Scope.PEER, "it is closing"));
        }
    }
}
