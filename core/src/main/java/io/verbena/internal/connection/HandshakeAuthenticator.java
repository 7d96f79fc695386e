package io.verbena.internal.connection;

import java.util.UUID;

/**
 * Signs the messages of one handshake, and tells the peer's from all others. Each end signs the other's fresh nonce, which
 * proves the secret: the listener does so in its acknowledgement, and the caller in its first offer.
 */
public final class HandshakeAuthenticator {
    private final HandshakeCredentials self;
    private final UUID callerNonce;
    private UUID listenerNonce;
    private UUID peer;

    private HandshakeAuthenticator(HandshakeCredentials self, UUID peer, UUID callerNonce, UUID listenerNonce) {
        this.self = self;
        this.peer = peer;
        this.callerNonce = callerNonce;
        this.listenerNonce = listenerNonce;
    }

    /** Begins a call. The peer is {@link HandshakeMessage#NOBODY} if whoever answers will do. */
    public static HandshakeAuthenticator ofCaller(HandshakeCredentials self, UUID peer) {
        return new HandshakeAuthenticator(self, peer, self.platform.randomUuid(), HandshakeMessage.NOBODY);
    }

    public static HandshakeAuthenticator ofListener(HandshakeCredentials self, HandshakeMessage hello) {
        return new HandshakeAuthenticator(self, hello.from(), hello.callerNonce(), self.platform.randomUuid());
    }

    public byte[] encode(HandshakeMessage.Step step, HandshakeFields fields) {
        return new HandshakeMessage(step, self.service.code, self.identity, peer, callerNonce, listenerNonce, fields)
                .encode(self.secret);
    }

    byte[] encode(HandshakeRefusal refusal) {
        return self.refusal(peer, callerNonce, listenerNonce, refusal);
    }

    UUID peer() {
        return peer;
    }

    /** It is in every message, and so names the handshake at both ends. */
    UUID callerNonce() {
        return callerNonce;
    }

    UUID listenerNonce() {
        return listenerNonce;
    }

    /** Returns whether the peer sent this message in this handshake. The first acknowledgement tells who the peer is. */
    public boolean accepts(HandshakeMessage.Received received) {
        HandshakeMessage message = received.message();
        boolean isFromPeer = peer.equals(HandshakeMessage.NOBODY) || peer.equals(message.from());
        if (!isFromPeer || !message.callerNonce().equals(callerNonce)) return false;
        boolean hasBothNonces = message.listenerNonce().equals(listenerNonce);
        // A peer with another secret cannot sign its refusal. That it knows the nonces shows that it is on the path.
        if (message.step() == HandshakeMessage.Step.REFUSAL) return hasBothNonces;
        if (received.proof() != HandshakeMessage.Proof.GOOD || message.service() != self.service.code) return false;
        if (!listenerNonce.equals(HandshakeMessage.NOBODY))
            return hasBothNonces || message.step() == HandshakeMessage.Step.HELLO;
        if (message.step() != HandshakeMessage.Step.ACKNOWLEDGEMENT) return false;
        peer = message.from();
        listenerNonce = message.listenerNonce();
        return true;
    }
}
