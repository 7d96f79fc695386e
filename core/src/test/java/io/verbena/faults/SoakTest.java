package io.verbena.faults;

import static java.util.concurrent.TimeUnit.DAYS;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("long")
class SoakTest {
    private static final long SECONDS = Long.getLong("verbena.soak.seconds", 60);

    private static final String LOSSY_LOOPBACK = """
        ip link set lo up
        nft 'add table ip soak; add chain ip soak in { type filter hook input priority 0; };
             add rule ip soak in meta l4proto udp numgen random mod 100 0 counter drop'
        "$@"
        nft list chain ip soak in
        """;

    @Test
    @Timeout(value = 1, unit = DAYS) // The child has its own deadline.
    void everyTransportKeepsItsBytesAndItsFootprintThroughFaults() throws InterruptedException {
        List<String> soak = new ArrayList<>(ChildProcess.javaCommand(SoakProcess.class, "" + SECONDS));
        soak.addAll(1, List.of("-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"));
        try (ChildProcess child = ChildProcess.start(
                ChildProcess.under(List.of("unshare", "--net", "sh", "-ec", LOSSY_LOOPBACK, "-"), soak))) {
            assertThat(child.awaitExit(Duration.ofSeconds(SECONDS).plusMinutes(10)))
                    .as("%s", child)
                    .isZero();
            child.output().forEach(System.out::println);
            assertThat(child.output())
                    .as("the packets that were dropped")
                    .anyMatch(line -> line.matches(".*counter packets [1-9].*"));
        }
    }
}
