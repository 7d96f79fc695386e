package io.verbena.stream;

/**
 * The handshake with which a client opens a stream. A listener recognises each of them by itself. Only Verbena's
 * handshake proves a secret, so a client that has a secret never falls back to plain TCP, and cannot connect with the
 * other members. Later releases may add members.
 */
public enum Hello {
    /** Verbena's handshake. Connecting fails if the server does not speak it. */
    VERBENA,
    /**
     * For rolling upgrades: the client connects again with {@link #NONE} if the server closes on Verbena's hello,
     * answers with something else, or stays silent.
     */
    VERBENA_OR_NONE,
    /** The server is plain TCP. */
    NONE,
    /** brpc's hello of 40 bytes, which it has used since 1.8. */
    BRPC,
    /** brpc's hello of 38 bytes, which it used from 1.4 to 1.7. */
    BRPC_V1
}
