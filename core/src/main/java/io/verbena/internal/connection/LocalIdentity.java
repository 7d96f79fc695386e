package io.verbena.internal.connection;

import io.verbena.internal.runtime.Platform;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.util.Locale;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** One end of handshakes: who it is, what it serves, and what it asks of its peers. */
public final class LocalIdentity {
    /** What a peer may come for. */
    public enum Service {
        MESSAGING(1),
        COORDINATOR(2),
        PROBES(3),
        MULTIRAIL(4),
        STREAM(5);

        final int code;

        Service(int code) {
            this.code = code;
        }
    }

    public final UUID identity;

    final Service service;
    final Platform platform;
    final @Nullable Secret secret;

    public LocalIdentity(Service service, Platform platform, ContextOptions options) {
        this.identity = platform.unguessable();
        this.service = service;
        this.platform = platform;
        this.secret = options.secret().orElse(null);
    }

    /** Null for anything but a whole greeting. */
    public HandshakeMessage.@Nullable Received read(byte[] bytes) {
        return HandshakeMessage.decode(bytes, secret);
    }

    /** Why the sender of this hello may not connect, if it may not. */
    public @Nullable Refusal objectionTo(HandshakeMessage.Received hello) {
        String reason = switch (hello.proof()) {
            case MISSING -> "it needs a secret. Give this end the same one";
            case WRONG -> "it has another secret. Give both ends the same one";
            case UNEXPECTED -> "it has no secret, and this end has one. Give both ends the same one";
            case GOOD ->
                hello.greeting().service() == service.code
                        ? null
                        : "its service is " + service.name().toLowerCase(Locale.ROOT) + ". Check the port";
        };
        return reason == null ? null : new Refusal(Refusal.Scope.PEER, reason);
    }

    /** The answer to a greeting that has no handshake here. It is not signed, since its reader is a stranger. */
    public byte[] refuse(HandshakeMessage greeting, Refusal refusal) {
        return refusal(greeting.from(), greeting.callerNonce(), greeting.answererNonce(), refusal);
    }

    byte[] refusal(UUID to, UUID callerNonce, UUID answererNonce, Refusal refusal) {
        return new HandshakeMessage(
                        HandshakeMessage.Step.REFUSAL,
                        service.code,
                        identity,
                        to,
                        callerNonce,
                        answererNonce,
                        refusal.terms())
                .encode(null);
    }
}
