package io.verbena.sockets;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Carries the messages of one attempt to upgrade, and provides the link. One thread at a time, and no call blocks. */
interface UpgradeChannel {
    void send(UpgradeMessage message) throws IOException;

    /** Returns null while no message has come, and throws once none can. */
    @Nullable
    UpgradeMessage poll() throws IOException;

    /** Returns bytes that both ends know, and in which a channel through a relay would differ. */
    byte[] identity();

    /** Returns what names this process to the link's other end. */
    long processId() throws IOException;

    /** Call this once. The link is closed with this channel, unless the connection has moved to it. */
    ConnectionLink openLink(ReadinessWaiters waiters, long peerProcess) throws IOException;

    void close(boolean keepsLink);
}
