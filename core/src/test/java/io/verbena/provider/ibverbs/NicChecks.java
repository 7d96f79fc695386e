package io.verbena.provider.ibverbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import io.verbena.base.Access;
import io.verbena.base.Counters;
import io.verbena.base.EventType;
import io.verbena.base.Fabric;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.conformance.Host;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Peer;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.AllocationOptions;
import io.verbena.verbs.AsyncEvent;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Tests that change the machine's configuration, so {@link SoftRoceTest} runs them only in the rig. */
class NicChecks {
    private final Device device = Device.open("rxe1");

    @AfterEach
    void close() {
        device.close();
    }

    @Test
    void theGidIsChosenByTheAddressAndADeclaredFabricIsChecked() {
        assertThat(Device.names()).startsWith("rxe0", "rxe1");
        assertThat(device.defaultPath().gid()).hasToString("GID 1 (::ffff:10.77.0.11, ROCE_V2)");
        assertThat(device.defaultPath().gid().networkInterface()).contains("eth1");
        assertThat(device.choosePath(PathOptions.builder()
                                .localAddress(InetAddress.ofLiteral("::1"))
                                .build())
                        .gid()
                        .gid())
                .hasToString("fd77::11");
        assertThatThrownBy(() -> device.choosePath(
                        PathOptions.builder().fabric(Fabric.INFINIBAND).build()))
                .hasMessageContainingAll("ETHERNET", "ROCE_V2");
    }

    @Test
    void theInlineSizeIsWhatTheDeviceGrants() {
        assertThat(Host.on(device)
                        .rc(QueuePairOptions.builder().inlineBytes(100_000).build())
                        .sizes()
                        .inlineBytes())
                .isEqualTo(512);
    }

    @Test
    void aPortThatGoesDownRaisesAnEventAndIsNamedWithItsRemedy() throws Exception {
        run("ip link set eth1 down");
        try {
            assertThat(Stream.generate(this::nextEvent)
                            .limit(20)
                            .filter(event -> event.type() == EventType.PORT_ERR)
                            .findFirst()
                            .orElseThrow()
                            .port())
                    .hasValue(1);
            assertThatThrownBy(device::defaultPath)
                    .isInstanceOf(RdmaException.class)
                    .hasMessageContainingAll("no active port", "ip link set");
        } finally {
            run("ip link set eth1 up && ip address add fd77::11/64 dev eth1 nodad");
            ProcessResources.await(() -> device.ports().getFirst().state() == PortState.ACTIVE
                    && device.ports().getFirst().gids().size() == 3);
        }
    }

    private AsyncEvent nextEvent() {
        try {
            return device.awaitEvent(Host.PATIENCE).orElseThrow();
        } catch (InterruptedException interrupted) {
            throw new AssertionError(interrupted);
        }
    }

    @Test
    void aGidThatHasGoneIsNamed() throws Exception {
        run("ip address add 10.78.0.11/24 dev eth1");
        ProcessResources.await(() -> device.ports().getFirst().gids().size() == 4);
        LocalPath path = device.choosePath(PathOptions.builder()
                .localAddress(InetAddress.ofLiteral("10.78.0.11"))
                .build());
        RcQueuePair pair =
                Host.on(device).rc(QueuePairOptions.builder().path(path).build());

        run("ip address delete 10.78.0.11/24 dev eth1");
        ProcessResources.await(() -> device.ports().getFirst().gids().size() == 3);

        assertThatThrownBy(() -> pair.connect(pair.address()))
                .isInstanceOf(RdmaException.class)
                .hasMessageContainingAll("may have gone", "Choose the path again");
    }

    @Test
    void queuePairsThatAnotherUserOfTheDeviceHasUsedUpAreNamed() throws Exception {
        Host host = Host.on(device);
        run(
                "mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && echo +rdma > cgroup.subtree_control && mkdir few"
                        + " && echo 'rxe1 hca_object=3' > few/rdma.max && echo "
                        + ProcessHandle.current().pid() + " > few/cgroup.procs");
        try {
            assertThatThrownBy(() -> IntStream.range(0, 10).forEach(_ -> host.rc(QueuePairOptions.defaults())))
                    .isInstanceOfSatisfying(
                            RdmaException.class,
                            failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.EXHAUSTED))
                    .hasMessageContainingAll("queue pairs may be used up", "rdma resource");
        } finally {
            run("echo " + ProcessHandle.current().pid() + " > /sys/fs/cgroup/cgroup.procs");
        }
    }

    @Test
    void postingAndPollingAllocateNothingAndAForkDisturbsNothing() throws Exception {
        Host host = Host.on(device);
        Region huge = host.domain.allocate(
                4 << 20, AllocationOptions.builder().hugePages(true).numaNode(0).build(), Access.values());
        RcQueuePair pair = host.rc(QueuePairOptions.defaults());
        pair.connect(pair.address());
        run("true");
        byte[] data = host.fill(0, 8, 1);
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long allocated = Long.MAX_VALUE;

        for (int lap = 0; lap < 10 && allocated > 0; lap++) {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int i = 0; i < 150; i++) {
                pair.tryReceive(0, huge, 0, 64);
                pair.trySend(1, host.memory, 0, 8, SendFlags.INLINE);
                for (int done = 0; done < 2; ) done += host.completions.poll(Completion::checkSuccess, 2);
            }
            allocated = threads.getCurrentThreadAllocatedBytes() - before;
        }

        assertThat(allocated).isZero();
        assertThat(Host.bytes(huge, 0, 8)).isEqualTo(data);
    }

    private static void run(String script) throws InterruptedException {
        try (ChildProcess pollGuard = ChildProcess.start(List.of("sh", "-c", script))) {
            pollGuard.awaitSuccess();
        }
    }

    @Test
    void theKernelsCountersReachTheContext() {
        try (var bed = new Testbed(Testbed.Kind.RXE)) {
            Map<String, Counters> groups = new HashMap<>();
            Context near = bed.newContext();
            near.watchCounters(groups::put);
            long before = groups.get("nic").get("sent_pkts");
            Endpoint client = Endpoint.open(near, _ -> {});
            Endpoint server = Endpoint.open(bed.newContext(), _ -> {});
            bed.keepPolling(client::poll, client::join);
            bed.keepPolling(server::poll, server::join);
            Peer peer = client.connect(server.address());
            bed.until(() -> peer.state() == ConnectionState.CONNECTED
                    && groups.get("nic").get("sent_pkts") > before);
            assertThat(groups.get("nic").names()).contains("rcvd_pkts").doesNotContain("lifespan");
            peer.abort();
            server.peers().forEach(Peer::abort);
        }
    }
}
