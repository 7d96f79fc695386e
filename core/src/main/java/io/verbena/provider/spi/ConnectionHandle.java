package io.verbena.provider.spi;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import java.net.InetSocketAddress;

/** One end of a connection ({@code rdma_cm_id}). A call that the peer has overtaken does nothing, and an event tells why. */
public interface ConnectionHandle {
    InetSocketAddress localAddress();

    InetSocketAddress remoteAddress();

    /**
     * Returns the attributes with which the queue pair enters INIT, RTR or RTS. There are none for a step that is not needed,
     * or that the driver takes itself.
     */
    QueuePairAttributes attributesFor(QueuePairState state);

    /** Answers a request, once the queue pair is in RTS. */
    void accept(ConnectionParameters own);

    void reject(byte[] privateData);

    /** Confirms a response once the queue pair is in RTS, or at a listener takes the peer's data for that confirmation. */
    void establish();

    void disconnect();

    /** Tells the peer, whatever the state. Events for this handle may still follow, and are to be ignored. */
    void close();
}
