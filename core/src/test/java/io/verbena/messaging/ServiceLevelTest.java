package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.type;

import io.verbena.base.Access;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.pool.Adapter;
import io.verbena.transport.Testbed;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.UdQueuePair;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Runs on {@code shm}, which tells a datagram's receiver the service level, as InfiniBand does and RoCE does not. */
class ServiceLevelTest {
    private final Testbed bed = new Testbed(Testbed.Kind.SHM);
    private final Node caller = node(/* forConnecting= */ 3, /* forTraffic= */ 5);

    private Node node(int forConnecting, int forTraffic) {
        return new Node(
                bed,
                bed.newContext(Testbed.options().serviceLevel(forTraffic)),
                Node.options().connectServiceLevel(forConnecting));
    }

    @AfterEach
    void close() {
        bed.close();
    }

    @Test
    void aHelloTravelsAtTheConnectServiceLevel() {
        PeerAddress own = caller.endpoint.address().address;
        try (Device device = Device.open("shm")) {
            ProtectionDomain domain = device.newDomain();
            CompletionQueue completions = device.newCompletionQueue(1024);
            UdQueuePair listener = domain.newUdQueuePair(
                    completions,
                    QueuePairOptions.builder()
                            .queueKey(own.devices().getFirst().queuePair().queueKey())
                            .build());
            Region memory = domain.allocate(8192, Access.LOCAL_WRITE);
            listener.activate();
            listener.tryReceive(0, memory, 0, memory.size());
            List<Integer> levels = new ArrayList<>();
            Runnable stopPolling = bed.keepPolling(
                    () -> completions.poll(hello -> levels.add(hello.serviceLevel()), 1), completions::join);

            Peer peer = caller.endpoint.connect(new EndpointAddress(new PeerAddress(
                    new UUID(1, 2), own.hostId(), List.of(new DeviceAddress(Adapter.Kind.SHM, listener.address())))));
            bed.until(() -> !levels.isEmpty());
            stopPolling.run();
            peer.abort();

            assertThat(levels).containsExactly(3);
        }
    }

    @Test
    void eachEndsTrafficTravelsAtItsContextsLevel() {
        Node listener = node(/* forConnecting= */ 7, /* forTraffic= */ 9);
        List<Peer> ends = List.of(caller.connect(listener), listener.peerFor(caller));
        List<Integer> levels =
                ends.stream().map(ServiceLevelTest::levelOfQueuePair).toList();
        ends.forEach(Peer::abort);

        assertThat(levels).containsExactly(5, 9);
    }

    private static int levelOfQueuePair(Peer peer) {
        RcQueuePair pair = assertThat(peer.session.channel())
                .extracting("verbs.pair", type(RcQueuePair.class))
                .actual();
        return pair.attributes().route().serviceLevel();
    }
}
