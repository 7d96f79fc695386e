package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.MemoryNode;
import io.verbena.testing.ReservedPort;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FailedConnectTest {
    @ParameterizedTest
    @EnumSource
    void itIsAFlightRecorderEvent(TransportKind transport, @TempDir Path folder) throws Exception {
        ContextOptions.Builder options = Testbed.options().connectTimeout(Duration.ofMillis(300));
        try (var recording = new Recording();
                var deaf = new ReservedPort();
                Context context = Context.open(options.build())) {
            int port = deaf.number();
            recording.start();

            assertThatThrownBy(() -> {
                        if (transport == TransportKind.MEMORY)
                            MemoryNode.join(
                                    context,
                                    Deployment.builder("lost")
                                            .servers(1)
                                            .clients(0)
                                            .build(),
                                    0,
                                    Coordinator.at(context, "127.0.0.1", port));
                        else TransportListener.call(transport, options, port);
                    })
                    .isInstanceOfAny(RdmaException.class, IOException.class);

            recording.dump(folder.resolve("events.jfr"));
        }
        assertThat(RecordingFile.readAllEvents(folder.resolve("events.jfr")))
                .filteredOn(event -> event.getEventType().getName().equals("io.verbena.Failure"))
                .anyMatch(event -> event.getString("transport").equalsIgnoreCase(transport.name()));
    }
}
