package io.verbena.internal.connection;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Sockets;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** Carries the messages of one handshake, and hands those that come to its {@link HandshakeStateMachine}. */
interface HandshakeLink {
    /** Never throws, and never calls back. A failure is reported later. */
    void send(byte[] message);

    /** Sends a message that gets no reply. */
    default void sendLast(byte[] message) {
        send(message);
    }

    int maxMessageBytes();

    /** Returns null for datagrams, which may be lost, repeated or late. */
    Sockets.@Nullable Channel socket();

    /** Returns the peer's IP address, by which plain {@code udp} chooses its own, if that is known. */
    @Nullable
    InetAddress peerAddress(Adapter.Kind peerKind);

    /** Hands over the messages that have come by now. */
    default void poll() {}

    /** Hands over nothing more, and leaves the socket open. */
    void detach();
}
