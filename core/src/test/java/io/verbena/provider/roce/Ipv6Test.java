package io.verbena.provider.roce;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.suite.Suite;
import io.verbena.testing.ChildProcess;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Runs in a network namespace, which has IPv6 on loopback even if the host has turned IPv6 off. */
@Tag("system")
class Ipv6Test {
    @Test
    @Timeout(600)
    void theConformanceSuitePassesOverIpv6() throws InterruptedException {
        Suite suite = Suite.matching("IPv6", "conformance\\.\\w+Test", "verbena.providers=UDP_OVER_IPV6");
        List<String> namespace = List.of("unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "-");
        try (ChildProcess runner = ChildProcess.start(ChildProcess.under(namespace, suite.command()))) {
            assertThat(runner.awaitExit(Duration.ofMinutes(9))).as("%s", runner).isZero();
            suite.assertPassedIn(runner);
        }
    }
}
