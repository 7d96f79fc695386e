package io.verbena.stream;

/**
 * The handshake with which a client opens a stream. A listener recognises each of them by itself. Only Verbena's
 * handshake proves a secret, so a client that has a secret never falls back to plain TCP, and cannot connect to a
 * plain or a brpc server. Later releases may add members.
 */
public enum Hello {
    /** Verbena's handshake. Connecting fails if the server does not speak it. */
    VERBENA,
    /**
     * Verbena's handshake if the server's host says that the server speaks it, and otherwise {@link #NONE}. A plain
     * server gets no byte of Verbena's, and a proxy counts as plain. For a client that has a secret, or may not use
     * TCP, this is the same as {@link #VERBENA}.
     */
    DISCOVER,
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
