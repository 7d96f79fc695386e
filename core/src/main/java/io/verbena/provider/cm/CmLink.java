package io.verbena.provider.cm;

import io.verbena.base.Gid;
import java.net.InetAddress;

/** The way to one peer's connection manager. Two links to the same peer are equal. */
public interface CmLink {
    Gid gid();

    int lid();

    /** Returns whether the peer may give this address as its own. */
    boolean isAt(InetAddress address);

    /** Returns whether messages always arrive, so that none is sent twice. */
    boolean isReliable();

    void send(byte[] message);

    /** Tells that the connection which used this link has ended. */
    default void release() {}
}
