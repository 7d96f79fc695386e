package io.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The examples of requests, each end in a process of its own, while a server is killed and started again. */
class KilledServerTest {
    private static ChildProcess start(String device, Class<?> main, String... arguments) {
        return ChildProcess.start(ChildProcess.under(
                List.of("env", "VERBENA_DEVICE=" + device), ChildProcess.javaCommand(main, arguments)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "udp"})
    void theKeyValueServiceKeepsItsValuesAndItsClient(String device, @TempDir Path folder) throws Exception {
        try (var port = new ReservedPort();
                ChildProcess client = start(device, KeyValueService.class, "call", "" + port.number(), "127.0.0.1");
                ChildProcess first =
                        start(device, KeyValueService.class, "serve", "" + port.number(), folder.toString())) {
            client.println("../colour=violet=blue");
            client.awaitOutput("violet=blue");
            first.kill();
            client.println("../colour");
            client.println("shape");
            try (ChildProcess _ =
                    start(device, KeyValueService.class, "serve", "" + port.number(), folder.toString())) {
                client.awaitOutput("(none)");
            }
            assertThat(client.output()).containsExactly("violet=blue", "violet=blue", "(none)");
        }
    }

    @Test
    void theKeyValueServiceHasUnderFortyLines() throws Exception {
        assertThat(Files.readAllLines(Path.of("src/main/java/io/verbena/examples/KeyValueService.java")))
                .hasSizeLessThan(40);
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "udp"})
    void theAllReduceEndsWithTheRightSumsOnEveryRank(String device) throws Exception {
        try (var port0 = new ReservedPort();
                var port1 = new ReservedPort();
                var port2 = new ReservedPort()) {
            IntFunction<ChildProcess> rank = number -> start(
                    device,
                    RingAllReduce.class,
                    "" + number,
                    "127.0.0.1:" + port0.number(),
                    "127.0.0.1:" + port1.number(),
                    "127.0.0.1:" + port2.number());
            try (ChildProcess killed = rank.apply(0);
                    ChildProcess second = rank.apply(1)) {
                // Without the third rank, the first cannot go on, and the second waits for its next chunk.
                second.awaitOutput("step 0 is done");
                killed.kill();
                assertThat(second.output()).hasSize(1);
                try (ChildProcess first = rank.apply(0);
                        ChildProcess third = rank.apply(2)) {
                    int expected = Arrays.hashCode(LongStream.range(0, 300_000)
                            .map(i -> (1 + 2 + 3) * i)
                            .toArray());
                    for (ChildProcess each : List.of(first, second, third))
                        assertThat(each.awaitOutput("the hash of the sums is ")).isEqualTo("" + expected);
                }
            }
        }
    }
}
