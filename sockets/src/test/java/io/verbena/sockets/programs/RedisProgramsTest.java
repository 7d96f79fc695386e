package io.verbena.sockets.programs;

import static io.verbena.sockets.programs.CounterAssertions.assertStayedOnTcp;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.Jedis;

@Tag("system")
final class RedisProgramsTest {
    private static final int PASSES = 3;

    /** Redis counts its answer to a protocol error among the error replies. */
    private static final Set<String> STATISTICS = Set.of(
            "total_connections_received", "total_net_input_bytes", "total_commands_processed", "total_error_replies");

    @TempDir
    Path folder;

    @Test
    void redisSeesTheSameFromJedisWithTheAgentAsWithout() throws Exception {
        Map<String, Long> withoutAgent = statisticsAfterJedis(/* hasAgent= */ false);
        Map<String, Long> withAgent = statisticsAfterJedis(/* hasAgent= */ true);

        // The second connection is the one that asks for the statistics.
        assertThat(withAgent).containsEntry("total_connections_received", 2L);
        assertThat(withAgent).containsOnlyKeys(STATISTICS).isEqualTo(withoutAgent);
        assertThat(withAgent).containsEntry("total_error_replies", 0L);
    }

    private Map<String, Long> statisticsAfterJedis(boolean hasAgent) throws Exception {
        try (var port = new ReservedPort();
                ChildProcess redis = ChildProcess.start(List.of(
                        "redis-server",
                        "--bind",
                        "127.0.0.1",
                        "--port",
                        "" + port.number(),
                        "--dir",
                        folder.toString(),
                        "--save",
                        ""))) {
            awaitReady(redis);
            try (AgentProcess client =
                    AgentProcess.start(hasAgent, List.of(), JedisEchoClient.class, "" + port.number())) {
                for (int i = 0; i < PASSES; i++) ClientDriver.runPass(client);
                if (hasAgent) {
                    Map<String, Long> counters = client.terminate();
                    assertStayedOnTcp(counters, 2 * PASSES * Payloads.BYTES_PER_PASS);
                    assertThat(counters).containsEntry("connections.tcp.no_agent", 1L);
                }
            }
            return statistics(port);
        }
    }

    /** Redis begins each line of its log with the time, so the line cannot be awaited by its prefix. */
    private static void awaitReady(ChildProcess redis) throws InterruptedException {
        String line;
        do line = redis.awaitOutput("");
        while (!line.contains("Ready to accept connections"));
    }

    private static Map<String, Long> statistics(ReservedPort port) {
        try (Jedis jedis = JedisEchoClient.connect(port.number())) {
            return jedis.info("stats")
                    .lines()
                    .map(line -> line.split(":", 2))
                    .filter(pair -> STATISTICS.contains(pair[0]))
                    .collect(Collectors.toMap(pair -> pair[0], pair -> Long.valueOf(pair[1])));
        }
    }
}
