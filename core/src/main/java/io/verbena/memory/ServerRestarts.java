package io.verbena.memory;

import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * Counts the restarts that the lanes of a {@link RemoteMemory} have seen, and those that its user has accepted.
 * Thread-safe.
 */
final class ServerRestarts {
    private final long[] incarnations;
    private final AtomicIntegerArray seen;
    private final AtomicIntegerArray accepted;

    ServerRestarts(int servers) {
        this.incarnations = new long[servers];
        this.seen = new AtomicIntegerArray(servers);
        this.accepted = new AtomicIntegerArray(servers);
    }

    /** Returns how many restarts came before this run of the server. */
    synchronized int onConnected(int server, long incarnation) {
        if (incarnations[server] != 0 && incarnations[server] != incarnation) seen.incrementAndGet(server);
        incarnations[server] = incarnation;
        return seen.get(server);
    }

    int seen(int server) {
        return seen.get(server);
    }

    int accepted(int server) {
        return accepted.get(server);
    }

    synchronized void accept(int server) {
        accepted.set(server, seen.get(server));
    }
}
