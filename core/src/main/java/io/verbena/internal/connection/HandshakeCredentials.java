package io.verbena.internal.connection;

import io.verbena.internal.runtime.Platform;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.util.Locale;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** One end of handshakes: who it is, which service it is for, and the secret that its peers must know. */
public final class HandshakeCredentials {
    /** What a peer may connect for. The codes are on the wire. */
    public enum Service {
        MESSAGING(1),
        COORDINATOR(2),
        PROBES(3),
        MULTIRAIL(4),
        STREAM(5),
        LANES(6);

        final int code;

        Service(int code) {
            this.code = code;
        }
    }

    static final String OLDER_RELEASE = "runs an older release of Verbena. Run the same one at both ends";

    public final UUID identity;

    final Service service;
    final Platform platform;
    final @Nullable Secret secret;

    public HandshakeCredentials(Service service, Platform platform, ContextOptions options) {
        this.identity = platform.randomUuid();
        this.service = service;
        this.platform = platform;
        this.secret = options.secret().orElse(null);
    }

    /** Returns null for anything but a whole message. */
    public HandshakeMessage.@Nullable Received read(byte[] bytes) {
        return HandshakeMessage.decode(bytes, secret);
    }

    /** Returns why the sender of this hello may not connect, in words for that sender, or null if it may. */
    @Nullable
    HandshakeRefusal objectionTo(HandshakeMessage.Received hello) {
        String reason = switch (hello.proof()) {
            case MISSING -> "it needs a secret. Give this end the same one";
            case WRONG -> "it has another secret. Give both ends the same one";
            case UNEXPECTED -> "it has no secret, and this end has one. Give both ends the same one";
            case GOOD -> {
                if (hello.version() < HandshakeMessage.VERSION) yield "this end " + OLDER_RELEASE;
                if (hello.message().service() == service.code) yield null;
                yield "its service is " + service.name().toLowerCase(Locale.ROOT) + ". Check the port";
            }
        };
        return reason == null ? null : HandshakeRefusal.forGood(reason);
    }

    /** Returns the reply to a message that has no handshake here. */
    byte[] refuse(HandshakeMessage message, HandshakeRefusal refusal) {
        return refusal(message.from(), message.callerNonce(), message.listenerNonce(), refusal);
    }

    /** A refusal is not signed, because its reader may be a stranger. */
    byte[] refusal(UUID to, UUID callerNonce, UUID listenerNonce, HandshakeRefusal refusal) {
        return new HandshakeMessage(
                        HandshakeMessage.Step.REFUSAL,
                        service.code,
                        identity,
                        to,
                        callerNonce,
                        listenerNonce,
                        refusal.fields())
                .encode(null);
    }
}
