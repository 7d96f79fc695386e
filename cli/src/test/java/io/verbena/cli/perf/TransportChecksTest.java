package io.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.cli.support.HostPort;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.ContextOptions;
import java.io.EOFException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TransportChecksTest {
    @Test
    void eachFailureCostsOneTestAndAFallbackIsAFailure() throws Exception {
        ContextOptions fallsBack = ContextOptions.builder().device("udp,tcp").build();
        ContextOptions onlyTcp = ContextOptions.builder().device("tcp").build();
        List<String> results = new ArrayList<>();
        var checks = new TransportChecks(fallsBack, true, 0.01, result -> results.add(result.toString()));

        try (var deaf = new ReservedPort();
                var server = new PerfServerThread(InetAddress.ofLiteral("127.0.0.1"), onlyTcp)) {
            var ports = new ArrayDeque<>(List.of(deaf.number(), server.port()));
            assertThatThrownBy(() -> checks.runAgainst(() -> {
                        if (ports.isEmpty()) throw new EOFException();
                        return new HostPort("127.0.0.1", ports.removeFirst());
                    }))
                    .isInstanceOf(EOFException.class);
        }

        assertThat(results).hasSize(2);
        assertThat(results.getFirst()).startsWith("FAIL  messaging, msg-lat 8 B: Cannot connect");
        assertThat(results.getLast()).startsWith("FAIL  messaging, msg-rate 4099 B: It ran on tcp in place of");
    }
}
