package io.verbena.stream;

/** What a {@link StreamSocket} has to say, from within {@link StreamEndpoint#poll}. An exception comes out of that call, and loses no other event. */
public interface StreamHandler {
    /** The handshake is over. It comes before any other event but {@link #onDisconnected}. */
    default void onConnected(StreamSocket socket) {}

    /** More bytes have come, or the input has ended or broken. It is not repeated for bytes that are left unread. */
    void onReadable(StreamSocket socket);

    /** A write that took less than it was given can go on or will fail, or {@link StreamSocket#bytesReleased} has grown. */
    default void onWritable(StreamSocket socket) {}

    /** The connection has ended, or could not be made. It comes once, and last. What arrived before can still be read, until the socket is closed. */
    default void onDisconnected(StreamSocket socket) {}
}
