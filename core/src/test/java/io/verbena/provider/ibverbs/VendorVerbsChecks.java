package io.verbena.provider.ibverbs;

import static io.verbena.base.Capability.ATOMICS;
import static io.verbena.base.Capability.MEMORY_WINDOWS;
import static io.verbena.base.Capability.SEND_QUEUE_DRAIN;
import static io.verbena.base.Capability.SHARED_RECEIVE_QUEUES;
import static io.verbena.base.Capability.UC_QUEUE_PAIRS;
import static io.verbena.base.Capability.UD_QUEUE_PAIRS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.base.Status;
import io.verbena.conformance.Host;
import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.channel.DeviceQueueSet;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.LaneOptions;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.ReadBatch;
import io.verbena.memory.Signaling;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.VendorShim;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.CompletionQueueOptions;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.Device;
import io.verbena.verbs.MemoryWindow;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcBatch;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.UdQueuePair;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The verbs under the shim of one vendor's driver. {@link SoftRoceTest} runs them in the rig's guest. */
class VendorVerbsChecks {
    private final VendorShim vendor = VendorShim.loaded();
    private final boolean isConnectX = vendor == VendorShim.CONNECTX || vendor == VendorShim.CONNECTX_VF;
    private final QueuePairOptions options = QueuePairOptions.builder()
            .partitionKeyIndex(VendorShim.partitionKeyIndex())
            .build();
    private final Device device = Device.open("rxe0");
    private final Host host = Host.on(device);

    @AfterEach
    void close() {
        device.close();
    }

    private RcQueuePair connectedToItself(QueuePairOptions.Builder given) {
        RcQueuePair pair = host.rc(given.build());
        pair.connect(QueuePairAddress.fromBytes(pair.address().toBytes()));
        return pair;
    }

    private static void assertUnsupported(ThrowingCallable call, String words) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        RdmaException.class,
                        failure -> assertThat(failure.kind()).isEqualTo(RdmaException.Kind.UNSUPPORTED))
                .hasMessageContaining(words);
    }

    @Test
    void theCapabilitiesAreTheDrivers() {
        Set<Capability> expected = EnumSet.of(Capability.CONNECT_BY_ADDRESS);
        Set<Capability> particular = switch (vendor) {
            case BROADCOM -> Set.of(UD_QUEUE_PAIRS, SHARED_RECEIVE_QUEUES, ATOMICS, SEND_QUEUE_DRAIN);
            case INTEL -> Set.of(UD_QUEUE_PAIRS, MEMORY_WINDOWS, SEND_QUEUE_DRAIN);
            case MANA -> Set.of();
            default -> Set.of(UC_QUEUE_PAIRS, UD_QUEUE_PAIRS, SHARED_RECEIVE_QUEUES, ATOMICS, MEMORY_WINDOWS);
        };
        expected.addAll(particular);
        assertThat(device.capabilities()).isEqualTo(expected);
        if (!expected.contains(SEND_QUEUE_DRAIN))
            assertUnsupported(
                    () -> connectedToItself(options.toBuilder()).modify(QueuePairState.SQD), "SEND_QUEUE_DRAIN");
    }

    @Test
    void pollingAShortMessageAfterItsRegionHasClosedDoesNotCrashTheJvm() {
        CompletionQueue receives = device.newCompletionQueue(4);
        RcQueuePair pair = host.domain.newRcQueuePair(host.completions, receives, options);
        pair.connect(pair.address());
        Region buffer = host.region(1 << 20, Access.LOCAL_WRITE);
        pair.tryReceive(1, buffer, 0, 64);
        pair.trySend(2, host.memory, 0, 8);
        host.expect(2, Opcode.SEND);

        buffer.close();

        assertThat(Host.next(receives).length()).isEqualTo(8);
    }

    @Test
    void aWindowCanBeInvalidatedOnTheQueuePairThatMultirailTakes() {
        if (!VendorShim.hasWindows()) {
            assertUnsupported(host.domain::newMemoryWindow, "MEMORY_WINDOWS");
            return;
        }
        ConnectedQueuePair pair = isConnectX ? host.domain.newUcQueuePair(host.completions, options) : host.rc(options);
        pair.connect(pair.address());
        MemoryWindow window = host.domain.newMemoryWindow();

        pair.tryBind(1, window, host.memory, 0, 64, SendFlags.SIGNALED, Access.REMOTE_WRITE);
        pair.tryInvalidate(2, window, SendFlags.SIGNALED);

        host.expect(1, Opcode.BIND_WINDOW);
        host.expect(2, Opcode.INVALIDATE_WINDOW);
    }

    @Test
    void theInlineSizeIsOneThatWorks() {
        RcQueuePair pair = connectedToItself(options.toBuilder().inlineBytes(512));
        int granted = pair.sizes().inlineBytes();
        assertThat(granted)
                .isEqualTo(isConnectX ? 256 : vendor == VendorShim.BROADCOM ? 64 : vendor == VendorShim.MANA ? 0 : 512);

        byte[] data = host.fill(0, granted, 1);
        pair.tryWrite(1, host.memory, 0, granted, host.memory.remote(), 4096, SendFlags.INLINE);
        host.fill(0, granted, 2);
        host.expect(1, Opcode.WRITE);
        assertThat(host.bytes(4096, granted)).isEqualTo(data);
    }

    @Test
    void aRequestForAFailedQueuePairIsFlushedAndWakesWhoeverWaits() throws InterruptedException {
        CompletionChannel channel = device.newCompletionChannel();
        CompletionQueue queue = device.newCompletionQueue(
                8, CompletionQueueOptions.builder().channel(channel).build());
        RcQueuePair pair = host.domain.newRcQueuePair(queue, options);
        pair.connect(pair.address());
        assertThat(pair.state()).isEqualTo(QueuePairState.RTS);
        pair.modify(QueuePairState.ERROR);
        queue.arm();

        pair.trySend(1, host.memory, 0, 8);
        pair.tryReceive(2, host.memory, 0, 8);

        List<Completion> flushed = new ArrayList<>();
        while (flushed.size() < 2) {
            assertThat(channel.await(Host.PATIENCE)).isSameAs(queue);
            queue.arm();
            queue.poll(completion -> flushed.add(completion.copy()), 8);
        }
        assertThat(flushed).extracting(Completion::status).containsOnly(Status.WR_FLUSH_ERR);
        assertThat(pair.state()).isEqualTo(QueuePairState.ERROR);
    }

    @Test
    void aRouteIsGlobalWhereThePortRequiresThat() {
        RcQueuePair pair = connectedToItself(options.toBuilder());
        host.warmUp(pair, host.memory.remote());

        assertThat(pair.address().requiresGlobalRoute()).isEqualTo(vendor == VendorShim.CONNECTX_VF);
        Route byLid =
                pair.routeTo(pair.address()).toBuilder().destinationGid(null).build();
        assertThatThrownBy(() -> host.domain.newAddressHandle(byLid))
                .hasMessageContaining(vendor == VendorShim.CONNECTX_VF ? "requires a global route header" : "ETHERNET");
    }

    @Test
    void limitsThatCannotBeReachedTogetherAreNamedAndALaneKeepsWithinThem() throws Exception {
        int pieces = (int) device.limit(Limit.PIECES);
        if (isConnectX)
            assertUnsupported(
                    () -> host.rc(options.toBuilder().sendPieces(pieces).build()), "fewer pieces");
        if (vendor == VendorShim.INTEL) {
            RcBatch batch = connectedToItself(options.toBuilder().sendPieces(2)).newSendBatch(1);
            batch.read(1, host.memory.remote(), 0).add(host.memory, 64, 8).add(host.memory, 128, 8);
            assertThatThrownBy(batch::tryPost).hasMessageContaining("READ_PIECES");
        }

        try (Context context = openContext()) {
            ControlPlane plane = Coordinator.at(
                    context,
                    "127.0.0.1",
                    Coordinator.listen(context, 0).address().getPort());
            MemoryNode node = MemoryNode.join(
                    context,
                    Deployment.builder("vendor").servers(1).clients(0).build(),
                    0,
                    plane,
                    NodeOptions.builder().regionBytes(1 << 20).build());
            Lane lane = node.openLane(
                    0,
                    LaneOptions.builder().sendDepth(isConnectX ? 16_384 : 128).build());
            lane.awaitConnected(Host.PATIENCE);
            MemorySegment region = node.region();
            var reads = new ReadBatch();
            for (int i = 0; i < 40; i++) {
                region.set(JAVA_LONG, 8L * i, i + 1);
                reads.add(region, 4096 + 64L * i, 8, GlobalAddress.of(0, 8L * i));
            }
            assertThat(lane.tryRead(1, reads, Signaling.SIGNALED)).isTrue();
            ProcessResources.await(
                    () -> lane.poll(new LaneHandler() {}, 16) >= 0 && region.get(JAVA_LONG, 4096 + 64L * 39) == 40);
            for (int i = 0; i < 40; i++)
                assertThat(region.get(JAVA_LONG, 4096 + 64L * i)).isEqualTo(i + 1);
        }
    }

    private Context openContext() {
        return Context.open(
                Testbed.options().device("rxe0").connectTimeout(Host.PATIENCE).build());
    }

    @Test
    void aQueuePairThatCannotBeUsedAfterAResetSaysSoAndATransportReplacesIt() {
        RcQueuePair pair = connectedToItself(options.toBuilder());
        pair.modify(QueuePairState.RESET);
        if (vendor == VendorShim.INTEL) assertUnsupported(pair::initialize, "make a new one");
        else pair.initialize();
        if (!device.supports(UD_QUEUE_PAIRS)) return;

        try (Context context = openContext()) {
            ContextState state = InternalAccess.contextState(context);
            Adapter adapter = state.adapters.devices().getFirst();
            var queues =
                    new DeviceQueueSet(state, new EventLoop(state.platform), new DeviceQueueSet.Sizes(64, 16, 0, 0));
            var received = new AtomicInteger();
            var datagrams = new DatagramQueuePair(
                    queues.on(adapter),
                    QueuePairs.optionsFor(adapter, context.options()),
                    4,
                    (_, _, _, length) -> received.set(length));
            UdQueuePair first = datagrams.pair();

            first.modify(QueuePairState.ERROR);
            ProcessResources.await(() -> {
                queues.poll();
                datagrams.send(
                        new byte[5],
                        datagrams.routeTo(datagrams.address()),
                        datagrams.address().number());
                return received.get() == 5;
            });

            assertThat(datagrams.pair().equals(first)).isEqualTo(vendor != VendorShim.INTEL);
            datagrams.close();
            queues.close();
        }
    }

    @Test
    void aPeerThatDoesNotAnswerArpIsLookedUpInTheBackground() throws InterruptedException {
        try (Context context = openContext()) {
            Adapter adapter =
                    InternalAccess.contextState(context).adapters.devices().getFirst();
            Gid nobody = Gid.of(InetAddress.ofLiteral("10.77.0.99"));
            if (vendor == VendorShim.CONNECTX_VF) {
                assertThat(QueuePairs.tryResolve(adapter, nobody, () -> {}))
                        .as("InfiniBand has no ARP")
                        .isTrue();
                return;
            }
            var outcome = new CompletableFuture<Throwable>();

            assertThat(QueuePairs.tryResolve(
                            adapter,
                            nobody,
                            () -> outcome.complete(
                                    catchThrowable(() -> QueuePairs.tryResolve(adapter, nobody, () -> {})))))
                    .isFalse();

            assertThat(outcome).succeedsWithin(Host.PATIENCE).asString().contains("cannot be reached", "ping");
        }
    }
}
