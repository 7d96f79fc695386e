package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.internal.connection.DiscoveryQuery;
import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** Finds out for {@link Hello#DISCOVER} whether a server takes Verbena's handshake, without sending the server a byte. */
final class ServerDiscovery {
    /** This is half of the default time after which a listener takes a silent client for plain TCP. */
    private static final long TIMEOUT_NANOS = MILLISECONDS.toNanos(500);

    /** A host that has been silent before gets this time, on top of two round trips. */
    private static final long SILENT_HOST_NANOS = MILLISECONDS.toNanos(2);

    private static final long FIRST_POLL_NANOS = 100_000;
    private static final long RESEND_NANOS = MILLISECONDS.toNanos(50);
    private static final int MAX_SILENT_HOSTS = 4096;

    private final EventLoop loop;
    private final Platform platform;
    private final Map<InetSocketAddress, Inquiry> inquiries = new LinkedHashMap<>();

    /** The hosts that left the last question unanswered, mostly because of a firewall. The oldest comes first. */
    private final SequencedSet<InetAddress> silentHosts = new LinkedHashSet<>();

    /** Hears the outcome once. */
    @FunctionalInterface
    interface Listener {
        /** The reason is null if the server takes the handshake. */
        void onDiscovered(@Nullable String whyPlain);
    }

    ServerDiscovery(EventLoop loop, Platform platform) {
        this.loop = loop;
        this.platform = platform;
    }

    /**
     * Tells the listener about the server to which the socket has just connected, perhaps within this call. A server
     * whose host has not answered after {@code maxNanos} counts as plain.
     */
    void discover(Sockets.Channel socket, long roundTripNanos, long maxNanos, Listener listener) {
        InetSocketAddress server = socket.remoteSocketAddress();
        if (!platform.hasThreads()) {
            listener.onDiscovered(null); // A simulation has no other servers than Verbena's.
        } else if (ListenerKind.isOnThisHost(socket.localSocketAddress(), server)) {
            listener.onDiscovered(ListenerKind.STREAM.find(server) == null ? StreamDialer.PLAIN_SERVER : null);
        } else {
            boolean wasSilent = silentHosts.contains(server.getAddress());
            long nanos = wasSilent ? 2 * roundTripNanos + SILENT_HOST_NANOS : TIMEOUT_NANOS;
            ask(server, new Waiter(listener, loop.now() + Math.min(nanos, maxNanos)));
        }
    }

    /** Connections that are made together share one question. */
    private void ask(InetSocketAddress server, Waiter waiter) {
        try {
            if (!inquiries.containsKey(server)) inquiries.put(server, new Inquiry(server));
        } catch (IOException failure) {
            waiter.listener.onDiscovered("the server's host could not be asked: " + failure.getMessage());
            return;
        }
        Objects.requireNonNull(inquiries.get(server)).add(waiter);
    }

    void close() {
        inquiries.values().forEach(inquiry -> inquiry.query.close());
        inquiries.clear();
    }

    private record Waiter(Listener listener, long deadline) {}

    /** It goes on after its waiters have given up, so that a late answer shows that the host is no longer silent. */
    private final class Inquiry {
        final DiscoveryQuery query;

        private final List<Waiter> waiters = new ArrayList<>();
        private final InetSocketAddress server;
        private final EventLoop.Timer nextPoll = loop.newTimer(this::poll);
        private final long startedAt = loop.now();
        private long sentAt = startedAt;
        private long pollAt;

        Inquiry(InetSocketAddress server) throws IOException {
            this.server = server;
            this.query = new DiscoveryQuery(
                    ListenerKind.STREAM, server, platform.random().nextLong());
            try {
                query.send();
            } catch (IOException failure) {
                query.close();
                throw failure;
            }
            pollAt(startedAt + FIRST_POLL_NANOS);
        }

        void add(Waiter waiter) {
            waiters.add(waiter);
            pollNoLaterThan(waiter.deadline);
        }

        private void pollAt(long nanoTime) {
            pollAt = nanoTime;
            nextPoll.start(nanoTime - loop.now());
        }

        private void pollNoLaterThan(long nanoTime) {
            if (nanoTime - pollAt < 0) pollAt(nanoTime);
        }

        private void poll() {
            try {
                int port = query.poll();
                if (port == DiscoveryQuery.UNANSWERED) {
                    onSilence();
                    return;
                }
                silentHosts.remove(server.getAddress());
                end(port == DiscoveryQuery.NO_LISTENER ? StreamDialer.PLAIN_SERVER : null);
            } catch (IOException _) {
                // A host limits the rate of its ICMP errors, so one of them does not clear the host of being silent.
                end(StreamDialer.PLAIN_SERVER);
            }
        }

        private void onSilence() throws IOException {
            long now = loop.now();
            long elapsed = now - startedAt;
            if (elapsed >= TIMEOUT_NANOS) {
                if (silentHosts.add(server.getAddress()) && silentHosts.size() > MAX_SILENT_HOSTS)
                    silentHosts.removeFirst();
                end(DiscoveryQuery.SILENCE);
                return;
            }
            if (now - sentAt >= RESEND_NANOS) {
                query.send();
                sentAt = now;
            }
            List<Waiter> expired = waiters.stream()
                    .filter(waiter -> now - waiter.deadline >= 0)
                    .toList();
            waiters.removeIf(waiter -> now - waiter.deadline >= 0);
            pollAt(now + Math.max(FIRST_POLL_NANOS, elapsed / 4));
            pollNoLaterThan(startedAt + TIMEOUT_NANOS);
            waiters.forEach(waiter -> pollNoLaterThan(waiter.deadline));
            expired.forEach(waiter -> waiter.listener.onDiscovered(DiscoveryQuery.SILENCE));
        }

        private void end(@Nullable String whyPlain) {
            inquiries.remove(server);
            query.close();
            waiters.forEach(waiter -> waiter.listener.onDiscovered(whyPlain));
        }
    }
}
