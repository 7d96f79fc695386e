package io.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class ConnectFailuresTest {
    @Test
    void reasonsThatAreSentencesMakeAMessageWithOneFinalFullStop() {
        assertThat(ConnectFailures.noPath(
                        "host:1", List.of("shm: It is full. Free some.", "nic: no answer", "udp: Open the port.")))
                .isEqualTo("Cannot reach host:1: shm: It is full. Free some; nic: no answer; udp: Open the port.");
    }
}
