package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import io.verbena.base.Access;
import io.verbena.base.Counters;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.Arena;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Tests large sizes, large counts, limits, and the release of every resource. */
class ResourceLimitTest {
    private static final QueuePairOptions SMALL =
            QueuePairOptions.builder().sendDepth(2).receiveDepth(2).build();

    @Test
    void regionsAboveTwoGibAreAddressedInFullAndALongerMessageIsRefused() {
        long size = 5L << 30;
        try (Device device = Device.open("shm")) {
            Host host = Host.on(device);
            Region huge = host.domain.allocate(size, Access.values());
            Region slice = host.domain.register(huge, 1L << 30, 4L << 30, Access.values());
            RcQueuePair pair = host.rc(QueuePairOptions.defaults());
            pair.connect(pair.address());
            host.warmUp(pair, huge.remote());
            byte[] data = Host.fill(huge, size - 1000, 1000, 1);

            pair.tryWrite(1, huge, size - 1000, 1000, huge.remote(), (2L << 30) - 500);
            pair.tryWrite(2, huge, size - 1000, 1000, slice.remote(), 3L << 30);
            pair.tryRead(3, host.memory, 0, 1000, slice.remote(), slice.size() - 1000);

            for (int id = 1; id <= 3; id++) host.expect(id, Status.SUCCESS);
            assertThat(List.of(
                            Host.bytes(huge, (2L << 30) - 500, 1000),
                            Host.bytes(huge, 4L << 30, 1000),
                            host.bytes(0, 1000)))
                    .containsOnly(data);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> pair.trySend(4, huge, 0, (2L << 30) + 1))
                    .withMessageContaining("2147483648");
        }
    }

    @Test
    void aThousandConnectionsShareOneCompletionQueueAndLeakNothing() {
        List<String> before = ProcessResources.now();
        try (Device nearDevice = Device.open("shm");
                Device farDevice = Device.open("shm");
                Arena arena = Arena.ofShared()) {
            Host near = Host.on(nearDevice);
            Host far = Host.on(farDevice);
            List<RcQueuePair> pairs = new ArrayList<>();
            for (int id = 0; id < 1000; id++) {
                RcQueuePair peer = far.rc(SMALL);
                pairs.add(near.rc(SMALL));
                Host.join(pairs.getLast(), peer);
                peer.tryReceive(id, far.memory, 0, 8);
            }
            try (Region held = near.domain.register(arena.allocate(8))) {
                for (int id = 999; id >= 0; id--) {
                    pairs.get(id).trySend(id, held, 0, 8);
                    far.expect(id, Opcode.RECEIVE);
                    near.expect(id, Opcode.SEND);
                }
            }
        }
        ProcessResources.awaitReturnTo(before);
    }

    @Test
    void aPeerUnmapsARegionThatItsOwnerHasFreed() {
        try (Device nearDevice = Device.open("shm");
                Device farDevice = Device.open("shm")) {
            Host near = Host.on(nearDevice);
            Host far = Host.on(farDevice);
            RcQueuePair pair = near.rc(SMALL);
            Host.join(pair, far.rc(SMALL));
            readUntilMapped(near, pair, far.memory);
            long before = regionMappings();

            for (int i = 0; i < 50; i++) {
                try (Region temporary = far.region(4096, Access.REMOTE_READ)) {
                    readUntilMapped(near, pair, temporary);
                }
            }

            ProcessResources.await(() -> regionMappings() == before);
            assertThat(regionMappings()).isEqualTo(before);
            assertThat(nearDevice.counters().get("peers.regions_mapped")).isGreaterThan(25);
        }
    }

    /** A READ requests the region's memory file, which the peer's service thread sends when it next runs. */
    private static void readUntilMapped(Host reader, RcQueuePair pair, Region region) {
        long before = reader.device.counters().get("peers.regions_mapped");
        ProcessResources.await(() -> {
            reader.warmUp(pair, region.remote());
            return reader.device.counters().get("peers.regions_mapped") > before;
        });
    }

    private static long regionMappings() {
        return ProcessResources.now().stream()
                .filter(held -> held.startsWith("mapping of memfd:verbena-region"))
                .count();
    }

    @Test
    void aCountAtItsLimitIsRefusedByNameAndWorksAgainAfterARelease() {
        try (Device device = Device.open("shm")) {
            long limit = device.limit(Limit.PROTECTION_DOMAINS);
            List<ProtectionDomain> domains =
                    Stream.generate(device::newDomain).limit(limit).toList();

            assertThatThrownBy(device::newDomain)
                    .isInstanceOfSatisfying(
                            RdmaException.class,
                            failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.EXHAUSTED))
                    .hasMessageContaining("allows " + limit);

            domains.getFirst().close();
            assertThat(device.newDomain().allocate(8).size()).isEqualTo(8);
        }
    }

    static final class ResourceLimitedProcess {
        private ResourceLimitedProcess() {}

        public static void main(String[] arguments) {
            try (Device device = Device.open("shm")) {
                Host host = Host.on(device);
                RcQueuePair pair = host.rc(SMALL);
                List<Region> regions = new ArrayList<>();
                host.expectNothing(); // Load the classes now, because loading takes a descriptor too.
                try {
                    host.domain.allocate(1L << 40);
                } catch (RdmaException failure) {
                    System.out.println("size: " + failure.kind() + " " + failure.getMessage());
                }
                try {
                    while (regions.size() < 1000) regions.add(host.domain.allocate(8));
                } catch (RdmaException failure) {
                    System.out.println("count: " + failure.kind() + " " + failure.getMessage());
                }
                regions.forEach(Region::close);
                pair.connect(pair.address());
                host.warmUp(pair, host.memory.remote());
            }
        }
    }

    @Test
    void aProcessLimitIsNamedWithItsRemedyAndNoLockedMemoryIsNeeded() throws Exception {
        List<String> limited = List.of("bash", "-c", "ulimit -n 100 -l 0 -f 1000000 && exec \"$@\"", "-");
        try (ChildProcess child = ChildProcess.start(
                ChildProcess.under(limited, ChildProcess.javaCommand(ResourceLimitedProcess.class)))) {
            assertThat(child.awaitOutput("size: ")).contains("EXHAUSTED", "ulimit -f");
            assertThat(child.awaitOutput("count: ")).contains("EXHAUSTED", "EMFILE", "ulimit -n");
            child.awaitSuccess();
        }
    }

    @Test
    void postingAndPollingAllocateNothing() {
        try (Device device = Device.open("shm")) {
            Host host = Host.on(device);
            RcQueuePair pair = host.rc(QueuePairOptions.builder().sendPieces(2).build());
            pair.connect(pair.address());
            RemoteRegion remote = host.memory.remote();
            RcBatch batch = pair.newSendBatch(2);
            Runnable postAndPoll = () -> {
                pair.tryReceive(0, host.memory, 0, 64);
                pair.trySend(1, host.memory, 64, 8, SendFlags.INLINE.and(SendFlags.SOLICITED));
                batch.write(2, remote, 128).add(host.memory, 1000, 8).add(host.memory, 2000, 100);
                batch.fetchAndAdd(3, host.memory, 256, remote, 512, 1);
                batch.tryPost();
                for (int done = 0; done < 4; ) done += host.completions.poll(Completion::checkSuccess, 4);
            };
            long allocated = Long.MAX_VALUE;

            // Linking and compiling allocate, so the steady state is the best of several laps.
            for (int lap = 0; lap < 20 && allocated > 0; lap++) allocated = bytesAllocatedBy(5000, postAndPoll, device);

            assertThat(allocated).isZero();
        }
    }

    /**
     * The service thread takes over from a descheduled owner, and the owner allocates when it takes the work back. So
     * this method counts only the turns with no take-over during or just before them, and runs until it has enough.
     */
    private static long bytesAllocatedBy(int turns, Runnable turn, Device device) {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Counters counters = device.counters();
        long deadline = System.nanoTime() + Host.PATIENCE.toNanos();
        long takeOversBeforeLastTurn = counters.get("service.take_overs");
        long takeOversBeforeThisTurn = takeOversBeforeLastTurn;
        long allocated = 0;
        for (int counted = 0; counted < turns; ) {
            if (System.nanoTime() - deadline > 0) throw new AssertionError("The service thread keeps taking over.");
            long before = threads.getCurrentThreadAllocatedBytes();
            turn.run();
            long bytes = threads.getCurrentThreadAllocatedBytes() - before;
            long takeOvers = counters.get("service.take_overs");
            if (takeOvers == takeOversBeforeLastTurn) {
                allocated += bytes;
                counted++;
            }
            takeOversBeforeLastTurn = takeOversBeforeThisTurn;
            takeOversBeforeThisTurn = takeOvers;
        }
        return allocated;
    }
}
