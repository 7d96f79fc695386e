package io.verbena.sockets.programs;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;

/** States which path a process's bytes took, from the counters that the agent printed at its exit. */
final class CounterAssertions {
    private CounterAssertions() {}

    static void assertUpgraded(Map<String, Long> counters, long minBytes) {
        assertThat(counters.get("connections.upgraded")).as("%s", counters).isPositive();
        assertThat(counters.get("bytes.upgraded")).as("%s", counters).isGreaterThanOrEqualTo(minBytes);
    }

    /** The bytes counted on TCP show that the program's sockets were the agent's. */
    static void assertStayedOnTcp(Map<String, Long> counters, long minBytes) {
        assertThat(counters).containsEntry("connections.upgraded", 0L).containsEntry("bytes.upgraded", 0L);
        assertThat(counters.get("bytes.tcp")).as("%s", counters).isGreaterThanOrEqualTo(minBytes);
    }
}
