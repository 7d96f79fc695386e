package io.verbena.verbs;

import io.verbena.base.GidEntry;
import io.verbena.base.Port;

/** The port and source GID that a queue pair sends from. {@link Device#choosePath} returns one. */
public final class LocalPath {
    private final Port port;
    private final GidEntry gid;

    LocalPath(Port port, GidEntry gid) {
        this.port = port;
        this.gid = gid;
    }

    public Port port() {
        return port;
    }

    public GidEntry gid() {
        return gid;
    }

    @Override
    public String toString() {
        return "port %d, %s, MTU %d".formatted(port.number(), gid, port.mtu().bytes());
    }
}
