package io.verbena.stream;

/**
 * Receives the events of a {@link StreamSocket}, from within {@link StreamEndpoint#poll}. An exception that the handler
 * throws comes out of that poll, and no other event is lost.
 */
public interface StreamHandler {
    /**
     * The handshake has succeeded. This is the first event; a stream that cannot connect gets only
     * {@link #onDisconnected}.
     */
    default void onConnected(StreamSocket socket) {}

    /** More bytes have arrived, or the input has ended or broken. The event is not repeated for bytes left unread. */
    void onReadable(StreamSocket socket);

    /**
     * A write that took less than it was given can go on or will fail, or {@link StreamSocket#bytesReleased} has grown.
     */
    default void onWritable(StreamSocket socket) {}

    /**
     * The connection has ended, or could not be made. This event comes once, and last. The bytes that arrived before
     * can still be read, until the socket is closed.
     */
    default void onDisconnected(StreamSocket socket) {}
}
