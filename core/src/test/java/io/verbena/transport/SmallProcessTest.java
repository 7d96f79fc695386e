package io.verbena.transport;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.testing.ChildProcess;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The defaults fit a process that has little memory. */
class SmallProcessTest {
    private static final int ENDPOINTS = 100;

    /** Opens many default endpoints, and prints the pool's cap. */
    public static void main(String[] arguments) {
        try (Context context = Context.open()) {
            for (int i = 0; i < ENDPOINTS; i++) BlockingEndpoint.open(context);
            System.out.println(context.options().poolBytes() >> 20);
        }
    }

    @Test
    void theCapFollowsTheJvmsMemoryAndEndpointsTakeLittleHeap() throws InterruptedException {
        List<String> command = new ArrayList<>(ChildProcess.javaCommand(SmallProcessTest.class));
        command.addAll(1, List.of("-XX:MaxRAM=384m", "-Xmx32m"));

        try (ChildProcess child = ChildProcess.start(command)) {
            assertThat(child.awaitSuccess().output()).containsExactly("96");
        }
    }

    @ParameterizedTest
    @CsvSource({"384, 126, 96", "384, 300, 42", "384, 1024, 24", "32, 32, 4", "4096, 1024, 1024", "65536, 64, 1024"})
    void theCapLeavesRoomForTheHeap(long processMebibytes, long heapMebibytes, long poolMebibytes) {
        assertThat(DefaultPoolSize.forMemory(processMebibytes << 20, heapMebibytes << 20))
                .isEqualTo(poolMebibytes << 20);
    }
}
