package io.verbena.internal.connection;

import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One end of hello, acknowledgement and confirmation. It only decides; TCP or datagrams carry its messages, and may
 * lose or repeat any. Each end signs the other's fresh nonce, which proves the secret.
 */
public final class Handshake {
    /** What a greeting meant. */
    public enum Event {
        /** It belongs elsewhere, is forged, or says nothing new. */
        NONE,
        /** The peer has missed {@link #latest}. */
        REPEATED,
        /** For the caller, which may now {@link #confirm}. */
        ACKNOWLEDGED,
        /** For the answerer, each time until it has closed the handshake. */
        CONFIRMED,
        REFUSED
    }

    private final LocalIdentity self;
    private final boolean isCaller;
    private final UUID callerNonce;
    private UUID answererNonce = HandshakeMessage.NOBODY;
    private UUID peer;
    private HandshakeMessage.Step sent;
    private byte[] latest;
    private HandshakeFields theirs = HandshakeFields.NONE;
    private HandshakeFields closingWords = HandshakeFields.NONE;

    private Handshake(LocalIdentity self, UUID peer, @Nullable UUID theirNonce, HandshakeFields terms) {
        this.self = self;
        this.peer = peer;
        this.isCaller = theirNonce == null;
        this.callerNonce = theirNonce == null ? self.platform.unguessable() : theirNonce;
        if (!isCaller) answererNonce = self.platform.unguessable();
        this.sent = isCaller ? HandshakeMessage.Step.HELLO : HandshakeMessage.Step.ACKNOWLEDGEMENT;
        this.latest = encode(terms);
    }

    public static Handshake call(LocalIdentity self, UUID peer, HandshakeFields terms) {
        return new Handshake(self, peer, null, terms);
    }

    /** For a hello to which the party has no objection. */
    public static Handshake answer(LocalIdentity self, HandshakeMessage hello, HandshakeFields terms) {
        var handshake = new Handshake(self, hello.from(), hello.callerNonce(), terms);
        handshake.theirs = hello.terms();
        return handshake;
    }

    private byte[] encode(HandshakeFields terms) {
        return new HandshakeMessage(sent, self.service.code, self.identity, peer, callerNonce, answererNonce, terms)
                .encode(self.secret);
    }

    /** What to send, and to repeat. */
    public byte[] latest() {
        return latest;
    }

    public UUID peer() {
        return peer;
    }

    /** The same at both ends, and in every message. */
    public UUID key() {
        return callerNonce;
    }

    public UUID ownNonce() {
        return isCaller ? callerNonce : answererNonce;
    }

    public UUID peerNonce() {
        return isCaller ? answererNonce : callerNonce;
    }

    /** The terms of the peer's hello or acknowledgement. */
    public HandshakeFields theirs() {
        return theirs;
    }

    /** The terms of the peer's confirmation. */
    public HandshakeFields confirmation() {
        return closingWords;
    }

    /** After {@link Event#REFUSED}. */
    public Refusal refusal() {
        return Refusal.in(closingWords);
    }

    public Event on(HandshakeMessage.Received received) {
        HandshakeMessage greeting = received.greeting();
        boolean isFromPeer = peer.equals(HandshakeMessage.NOBODY) || peer.equals(greeting.from());
        if (!isFromPeer || !greeting.callerNonce().equals(callerNonce)) return Event.NONE;
        boolean isOfThis = greeting.answererNonce().equals(answererNonce);
        // A peer with another secret cannot sign its refusal. That it knows the nonces shows that it is on the path.
        if (greeting.step() == HandshakeMessage.Step.REFUSAL)
            return isOfThis ? close(greeting, Event.REFUSED) : Event.NONE;
        if (received.proof() != HandshakeMessage.Proof.GOOD || greeting.service() != self.service.code)
            return Event.NONE;
        if (!isCaller) {
            if (greeting.step() == HandshakeMessage.Step.HELLO) return Event.REPEATED;
            return greeting.step() == HandshakeMessage.Step.CONFIRMATION && isOfThis
                    ? close(greeting, Event.CONFIRMED)
                    : Event.NONE;
        }
        if (greeting.step() != HandshakeMessage.Step.ACKNOWLEDGEMENT) return Event.NONE;
        if (!answererNonce.equals(HandshakeMessage.NOBODY)) {
            return isOfThis && sent == HandshakeMessage.Step.CONFIRMATION ? Event.REPEATED : Event.NONE;
        }
        peer = greeting.from();
        answererNonce = greeting.answererNonce();
        theirs = greeting.terms();
        return Event.ACKNOWLEDGED;
    }

    private Event close(HandshakeMessage greeting, Event event) {
        closingWords = greeting.terms();
        return event;
    }

    public void confirm(HandshakeFields terms) {
        sent = HandshakeMessage.Step.CONFIRMATION;
        latest = encode(terms);
    }

    /** What tells the peer that this end gives up. */
    public byte[] withdraw(Refusal refusal) {
        return self.refusal(peer, callerNonce, answererNonce, refusal);
    }
}
