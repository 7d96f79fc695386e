package io.verbena.sockets;

import java.util.Collections;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;

/** The counts of a process's sockets. Thread-safe. */
final class SocketCounters {
    final LongAdder opened = new LongAdder();
    final LongAdder upgraded = new LongAdder();
    final LongAdder tcpBytes = new LongAdder();
    final LongAdder upgradedBytes = new LongAdder();
    final LongAdder doorbells = new LongAdder();
    final AtomicLong readAheadBytes = new AtomicLong();

    private final Map<TcpReason, LongAdder> stayedOnTcp = new EnumMap<>(TcpReason.class);

    SocketCounters() {
        for (TcpReason reason : TcpReason.values()) stayedOnTcp.put(reason, new LongAdder());
    }

    void onStayedOnTcp(TcpReason reason) {
        Objects.requireNonNull(stayedOnTcp.get(reason)).increment();
    }

    SortedMap<String, Long> snapshot() {
        SortedMap<String, Long> values = new TreeMap<>();
        values.put("connections.opened", opened.sum());
        values.put("connections.upgraded", upgraded.sum());
        stayedOnTcp.forEach((reason, count) ->
                values.put("connections.tcp." + reason.name().toLowerCase(Locale.ROOT), count.sum()));
        values.put("bytes.tcp", tcpBytes.sum());
        values.put("bytes.upgraded", upgradedBytes.sum());
        values.put("bytes.read_ahead", readAheadBytes.get());
        values.put("doorbells", doorbells.sum());
        return Collections.unmodifiableSortedMap(values);
    }
}
