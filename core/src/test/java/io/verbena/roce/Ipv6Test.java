package io.verbena.roce;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.ibverbs.InGuest;
import io.verbena.testing.Child;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** In a network namespace, which has IPv6 on loopback even where the host has turned it off. */
@Tag("system")
class Ipv6Test {
    @Test
    void theConformanceSuitePassesOverIpv6() throws InterruptedException {
        List<String> namespace = List.of("unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "-");
        try (Child suite = Child.start(Child.under(
                namespace,
                Child.javaCommand(InGuest.class, "verbena.providers=UDP_OVER_IPV6", "io.verbena.conformance")))) {
            assertThat(Integer.parseInt(suite.awaitSuccess().awaitOutput("passed ")))
                    .isGreaterThan(130);
        }
    }
}
