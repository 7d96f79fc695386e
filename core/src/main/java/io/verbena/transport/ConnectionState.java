package io.verbena.transport;

/** Where a connection stands. It only ever moves down this list. Later releases may add members. */
public enum ConnectionState {
    CONNECTING,
    CONNECTED,
    /** It takes no new work, and finishes what it has. */
    CLOSING,
    /** One of the two ends closed it. */
    CLOSED,
    FAILED;

    public boolean hasEnded() {
        return this == CLOSED || this == FAILED;
    }
}
