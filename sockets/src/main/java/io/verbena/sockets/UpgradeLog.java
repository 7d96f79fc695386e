package io.verbena.sockets;

import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Counts each connection's outcome, and says it in one line. Thread-safe. */
final class UpgradeLog {
    /** A program may talk to any number of servers. */
    private static final int MAX_SERVERS = 100;

    enum Level {
        OFF,
        /** One line for each server and outcome. */
        ONCE,
        ALL
    }

    private final Level level;
    private final SocketCounters counters;
    private final Consumer<String> lines;
    private final Set<List<Object>> logged = ConcurrentHashMap.newKeySet();
    private final Set<InetSocketAddress> contacted = ConcurrentHashMap.newKeySet();

    UpgradeLog(Level level, SocketCounters counters, Consumer<String> lines) {
        this.level = level;
        this.counters = counters;
        this.lines = lines;
    }

    /** Returns true only the first time that it is asked about a server. */
    boolean isFirstContact(InetSocketAddress server) {
        return contacted.size() < MAX_SERVERS && contacted.add(server);
    }

    void onUpgraded(SocketConnection connection, boolean isClient, ConnectionLink link) {
        if (isDue(connection, isClient, link.device())) print(connection, isClient, "upgraded to ", link.device());
        counters.upgraded.increment();
    }

    void onStayedOnTcp(SocketConnection connection, boolean isClient, UpgradeFailure failure) {
        if (isDue(connection, isClient, failure.reason))
            print(connection, isClient, "stays on TCP: ", failure.getMessage());
        counters.onStayedOnTcp(failure.reason);
    }

    private boolean isDue(SocketConnection connection, boolean isClient, Object outcome) {
        if (level != Level.ONCE) return level == Level.ALL;
        Object server = isClient ? connection.remoteAddress : connection.localAddress.getPort();
        return logged.size() < MAX_SERVERS && logged.add(List.of(server, outcome));
    }

    /** The JDK takes many milliseconds to link the first {@code +} of strings, and this may run within a connect. */
    private void print(SocketConnection connection, boolean isClient, String outcome, @Nullable String detail) {
        StringBuilder line = new StringBuilder(isClient ? "connection to " : "connection from ");
        append(line, connection.remoteAddress).append(isClient ? " from " : " to ");
        warn(append(line, connection.localAddress)
                .append(' ')
                .append(outcome)
                .append(detail)
                .toString());
    }

    private static StringBuilder append(StringBuilder line, InetSocketAddress address) {
        String host = address.getAddress().getHostAddress();
        if (address.getAddress() instanceof Inet6Address)
            line.append('[').append(host).append(']');
        else line.append(host);
        return line.append(':').append(address.getPort());
    }

    void printCounters() {
        if (level == Level.OFF || counters.opened.sum() == 0) return;
        var line = new StringBuilder("counters:");
        counters.snapshot()
                .forEach((name, value) ->
                        line.append(' ').append(name).append('=').append(value));
        warn(line.toString());
    }

    /** Prints the message at every level. */
    void warn(String message) {
        lines.accept(message);
    }
}
