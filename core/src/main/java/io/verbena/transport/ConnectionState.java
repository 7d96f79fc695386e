package io.verbena.transport;

/** The state of a connection. A connection only moves down this list. Later releases may add members. */
public enum ConnectionState {
    CONNECTING,
    CONNECTED,
    /** The connection accepts no new work, and is finishing the work that it has accepted. */
    CLOSING,
    /** One of the two ends closed the connection. */
    CLOSED,
    FAILED;

    public boolean hasEnded() {
        return this == CLOSED || this == FAILED;
    }
}
