package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Limit;
import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.sim.Conditions;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A crowd of clients in the simulator, in which first the clients and then the listener are slow. Queues of 8 leave
 * only TCP.
 */
@Tag("slow")
class ConnectUnderLoadTest {
    private static final int CLIENTS = HandshakeBacklog.MAX_WITHOUT_HELLO + 50;

    @ParameterizedTest
    @CsvSource({"16, sim", "8, tcp"})
    void allGetTheBestPathAndCanSend(long clientQueueDepth, String path) {
        Simulation.check(2, simulation -> {
            simulation.setConditions(Conditions.builder().loss(0.01).build());
            try (var hosts = new PolledHosts(simulation)) {
                StreamOptions.Builder small = PolledHost.options().sendDepth(16).receiveDepth(16);
                PolledHost server = hosts.add(small);
                Device device = simulation.newDevice(SimulatedDeviceOptions.builder()
                        .limits(Map.of(Limit.QUEUE_DEPTH, clientQueueDepth))
                        .build());
                PolledHost client = hosts.add(Testbed.options(), device);
                List<RecordingSocket> ends = new ArrayList<>();
                for (int i = 0; i < CLIENTS; i++) ends.add(client.dial(server, Hello.VERBENA));

                // The client pauses before its first poll, so that the listener is sure to fill up with silent callers.
                pause(client, hosts.bed, simulation);
                long turnedAway = server.endpoint.counters().get("handshakes.turned_away");
                pause(server, hosts.bed, simulation);
                hosts.bed.until(() -> ends.stream().allMatch(end -> end.isConnected || end.disconnects > 0));

                assertThat(turnedAway).as("the clients that had to make way").isPositive();
                for (RecordingSocket end : ends) {
                    assertThat(end.socket.failure()).isEmpty();
                    assertThat(end.device()).startsWith(path);
                    end.send(new byte[5]);
                }
                hosts.bed.until(() -> server.accepted.stream()
                                .mapToInt(end -> end.received.size())
                                .sum()
                        == 5 * CLIENTS);
                assertThat(server.accepted).hasSize(CLIENTS);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        });
    }

    private static void pause(PolledHost host, Testbed bed, Simulation simulation) {
        host.stopPolling.run();
        bed.pass(Duration.ofMillis(simulation.random().nextInt(1100, 3000)));
        var _ = bed.keepPolling(host.endpoint::poll, host.endpoint::join);
    }
}
