package io.verbena.examples.tasks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.verbena.testing.ChildProcess;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class TasksTest {
    static Stream<Arguments> programs() {
        return Stream.of(
                arguments(
                        RequestTasks.class, List.of("SERVER_ERROR", "Hello, future", "Hello, proxy", "Hello, options")),
                arguments(MessagingTasks.class, List.of("pong", "8388608 bytes of 42")),
                arguments(MemoryTasks.class, List.of("slot 0", "mine")),
                arguments(StreamTasks.class, List.of("32768 bytes")));
    }

    @ParameterizedTest
    @MethodSource("programs")
    void eachTaskHasItsEffect(Class<?> program, List<String> output) throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(program)) {
            assertThat(child.awaitSuccess().output()).isEqualTo(output);
            assertThat(child.errors()).isEmpty();
        }
    }
}
