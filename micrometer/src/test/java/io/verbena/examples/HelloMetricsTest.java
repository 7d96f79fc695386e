package io.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import org.junit.jupiter.api.Test;

class HelloMetricsTest {
    @Test
    void itReadsTheBytesThatItHasSent() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(HelloMetrics.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("100.0");
        }
    }
}
