package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.MemoryNode;
import io.verbena.messaging.RequestClient;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.Hello;
import io.verbena.testing.ReservedPort;
import io.verbena.testing.SilentPort;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.time.Duration;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class FailedConnectTest {
    private static final String FIREWALL = "no firewall drops TCP to that port";

    private static ContextOptions.Builder withShortTimeout() {
        return Testbed.options().connectTimeout(Duration.ofMillis(300));
    }

    @ParameterizedTest
    @EnumSource
    void aPortThatDropsPacketsIsNamed(TransportKind transport) throws Exception {
        try (var silent = new SilentPort()) {
            assertThatThrownBy(() -> TransportListener.call(transport, withShortTimeout(), silent.number()))
                    .hasMessageContaining(transport == TransportKind.MEMORY ? "its TCP port is open" : FIREWALL);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"DISCOVER", "NONE"})
    void aPortThatDropsPacketsIsNamedBeforeAStreamsHandshakeToo(Hello hello) throws Exception {
        try (var silent = new SilentPort();
                Context context = Context.open(withShortTimeout().device("auto").build())) {
            assertThatThrownBy(() -> BlockingStreamEndpoint.open(context).connect("127.0.0.1", silent.number(), hello))
                    .isInstanceOf(SocketTimeoutException.class)
                    .hasMessageContaining(FIREWALL);
        }
    }

    @Test
    void aRequestThatEndsBeforeItsFirstDialHasARemedy() throws Exception {
        try (var silent = new SilentPort();
                RequestClient client = RequestClient.open("127.0.0.1", silent.number())) {
            assertThatThrownBy(() -> client.request(new byte[0], Duration.ofMillis(300)))
                    .hasMessageContainingAll("was not delivered", "still being made", "verbena doctor");
        }
    }

    @ParameterizedTest
    @EnumSource
    void itIsAFlightRecorderEvent(TransportKind transport, @TempDir Path folder) throws Exception {
        ContextOptions.Builder options = withShortTimeout();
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
