package io.verbena.sockets;

/** What a connection tells the upgrade that it may still get. Any thread may call. */
interface PendingUpgrade {
    /** The program has read these bytes from TCP, or is about to write them. */
    default void onTraffic(long bytes) {}

    void onClosed();
}
