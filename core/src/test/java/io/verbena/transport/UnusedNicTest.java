package io.verbena.transport;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.internal.pool.UnusedNicLog;
import io.verbena.memory.Deployment;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Peer;
import io.verbena.sim.SimulatedDeviceOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class UnusedNicTest {
    private final Logger logger = Logger.getLogger(UnusedNicLog.class.getName());
    private final List<LogRecord> records = new ArrayList<>();
    private final Testbed bed = new Testbed(Testbed.Kind.SIMULATED);

    @BeforeEach
    void captureLog() {
        logger.setFilter(record -> {
            records.add(record);
            return false;
        });
    }

    @AfterEach
    void close() {
        logger.setFilter(null);
        bed.close();
    }

    private Endpoint open(Context context) {
        Endpoint endpoint = Endpoint.open(context, _ -> {});
        bed.keepPolling(endpoint::poll, endpoint::join);
        return endpoint;
    }

    private String connect(Endpoint client, Endpoint server) {
        Peer peer = client.connect(server.address());
        bed.until(() -> peer.state() == ConnectionState.CONNECTED);
        String device = peer.path().orElseThrow().device();
        peer.close();
        bed.until(() -> peer.state().hasEnded() && server.peers().isEmpty());
        return device;
    }

    @Test
    void aNicThatIsUsedIsNotMentioned() {
        assertThat(connect(open(bed.newContext()), open(bed.newContext()))).isEqualTo("sim0");
        assertThat(records).isEmpty();
    }

    @Test
    void aNicThatConnectionsPassOverIsWarnedOfOnceWithTheReason() {
        Endpoint client = open(bed.newContext());
        for (int i = 0; i < 3; i++)
            assertThat(connect(client, open(bed.newContext(Testbed.options().device("tcp")))))
                    .isEqualTo("tcp");

        assertThat(records).singleElement().satisfies(record -> {
            assertThat(record.getLevel()).isEqualTo(Level.WARNING);
            assertThat(record.getMessage()).contains("sim0", "the peer does not use a NIC");
        });
    }

    @Test
    void aNicOnWhichAnEndpointCannotOpenIsWarnedOfOnce() {
        Context context = bed.newContext(Testbed.options().partitionKeyIndex(3));
        open(context);
        open(context);

        assertThat(records)
                .singleElement()
                .extracting(LogRecord::getMessage)
                .asString()
                .contains("sim0", "no partition at index 3", "VERBENA_PARTITION_KEY_INDEX");
    }

    @Test
    void aNodeWhoseRegionCannotBeLockedSaysSoAndTakesTcp() {
        Context context = bed.withDevices(SimulatedDeviceOptions.strict()).newContext();
        ControlPlane plane = Coordinator.at(
                context, "sim0", Coordinator.listen(context, 0).address().getPort());
        CompletableFuture<MemoryNode> node = MemoryNode.joinAsync(
                context, Deployment.builder("one").servers(1).clients(0).build(), 0, plane, NodeOptions.defaults());
        assertThat(bed.simulation.runUntil(node::isDone, Testbed.PATIENCE)).isTrue();

        assertThat(node.join().path().device()).isEqualTo("tcp");
        assertThat(records)
                .singleElement()
                .extracting(LogRecord::getMessage)
                .asString()
                .contains("only 8 MiB can be locked", "ulimit -l", "regionBytes to 6 MiB");
    }
}
