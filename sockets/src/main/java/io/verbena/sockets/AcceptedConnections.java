package io.verbena.sockets;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The accepted connections that a client may still claim. It keeps none alive that the program has dropped. Thread-safe. */
final class AcceptedConnections {
    private final Map<Ends, Entry> entries = new ConcurrentHashMap<>();
    private final ReferenceQueue<ServerUpgrade> dropped = new ReferenceQueue<>();

    /** Its two methods are written out, because the JDK takes 30 ms to link a record's on first use. */
    private record Ends(InetSocketAddress client, InetSocketAddress server) {
        Ends(ServerUpgrade upgrade) {
            this(upgrade.connection.remoteAddress, upgrade.connection.localAddress);
        }

        @Override
        public boolean equals(@Nullable Object other) {
            return other instanceof Ends ends && client.equals(ends.client) && server.equals(ends.server);
        }

        @Override
        public int hashCode() {
            return 31 * client.hashCode() + server.hashCode();
        }
    }

    private static final class Entry extends WeakReference<ServerUpgrade> {
        final Ends ends;

        Entry(ServerUpgrade upgrade, ReferenceQueue<ServerUpgrade> dropped) {
            super(upgrade, dropped);
            this.ends = new Ends(upgrade);
        }
    }

    void add(ServerUpgrade upgrade) {
        while (dropped.poll() instanceof Entry stale) entries.remove(stale.ends, stale);
        var entry = new Entry(upgrade, dropped);
        entries.put(entry.ends, entry);
    }

    @Nullable
    ServerUpgrade find(InetSocketAddress client, InetSocketAddress server) {
        Entry entry = entries.get(new Ends(client, server));
        return entry == null ? null : entry.get();
    }

    /** A newer connection may have the same addresses by now. */
    void remove(ServerUpgrade upgrade) {
        Entry entry = entries.get(new Ends(upgrade));
        if (entry != null && entry.refersTo(upgrade)) entries.remove(entry.ends, entry);
    }
}
