package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** The base of the contract suites of the polled endpoint. After each test, every buffer must be back in the pool. */
@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#chosenWithIwarp")
abstract class MessagingContract {
    static final int LARGE = 300_000;

    @Parameter
    Testbed.Kind kind;

    Testbed bed;
    private final List<Node> nodes = new ArrayList<>();

    @BeforeEach
    final void openTestbed() {
        bed = new Testbed(kind);
    }

    final Node node() {
        return node(Node.options());
    }

    final Node node(EndpointOptions.Builder options) {
        return node(Testbed.options(), options);
    }

    final Node node(ContextOptions.Builder context, EndpointOptions.Builder options) {
        Context opened = kind == Testbed.Kind.SIMULATED_WITH_LOSS
                ? bed.newContext(context, Node.newDeviceWithSlowKeys(bed.simulation, false))
                : bed.newContext(context);
        nodes.add(new Node(bed, opened, options));
        return nodes.getLast();
    }

    /** Returns whether a large lease is read in place, and not copied into frames. */
    final boolean leasesAreRead() {
        return kind.isNic() ? bed.usesWindows() : kind != Testbed.Kind.SIMULATED_WITH_LOSS;
    }

    /** Only a NIC can lack what the contracts ask about. Call this once there is a node. */
    final boolean has(Capability capability) {
        if (!kind.isNic()) return true;
        Device device = bed.deviceOf(nodes.getFirst().context);
        // On iWARP a shared receive queue that ran empty would end every connection, so it is not used.
        return device.supports(capability)
                && (capability != Capability.SHARED_RECEIVE_QUEUES || device.supports(Capability.CONNECT_BY_ADDRESS));
    }

    /** Returns a counter of the pool of a node that has only connected. It is 0 unless each peer has receives of its own. */
    final long takenByReceives(Node node, String counter) {
        return has(Capability.SHARED_RECEIVE_QUEUES)
                ? 0
                : node.context.counters().get(counter);
    }

    @AfterEach
    final void everyBufferComesBack() {
        try (Testbed _ = bed) {
            for (Node node : nodes) node.endpoint.peers().forEach(Peer::abort);
            for (Node node : nodes) node.endpoint.close();
            for (Node node : nodes) assertThat(node.leasedBytes()).isZero();
        }
    }

    static void assertFailed(Node.Result result, RdmaException.Kind kind, String words) {
        assertThat(result.failure()).hasMessageContaining(words);
        assertThat(result.failure().kind()).isEqualTo(kind);
    }
}
