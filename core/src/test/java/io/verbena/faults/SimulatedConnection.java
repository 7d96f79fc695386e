package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.BooleanSupplier;

/** A connection of one transport, in a simulation unless it is given another testbed, and the bytes that each end should get. */
final class SimulatedConnection implements AutoCloseable {
    final Simulation simulation;
    final Testbed bed;
    final ConnectionEnd near;
    final ConnectionEnd far;
    final Device nearDevice;
    final Device farDevice;

    private final Map<ConnectionEnd, ByteArrayOutputStream> given = new HashMap<>();
    private final SplittableRandom random = new SplittableRandom(1);

    SimulatedConnection(TransportKind transport) throws IOException {
        this(transport, Simulation.withSeed(1));
    }

    SimulatedConnection(TransportKind transport, Simulation simulation) throws IOException {
        this(transport, new Testbed(simulation), () -> false);
    }

    /**
     * @param isCutShort ends the wait for the connection early when it returns true
     */
    SimulatedConnection(TransportKind transport, Testbed bed, BooleanSupplier isCutShort) throws IOException {
        this.simulation = bed.simulation;
        this.bed = bed;
        List<ConnectionEnd> sides = switch (transport) {
            case MESSAGING -> MessagingEnd.connect(bed);
            case MEMORY -> MemoryEnd.connect(bed);
            case MULTIRAIL -> MultirailEnd.connect(bed);
            case STREAM -> StreamEnd.connect(bed);
        };
        near = sides.getFirst();
        far = sides.getLast();
        nearDevice = bed.deviceOf(near.context);
        farDevice = bed.deviceOf(far.context);
        sides.forEach(side -> given.put(side, new ByteArrayOutputStream()));
        bed.until(() -> (near.isConnected && far.isConnected) || isCutShort.getAsBoolean());
    }

    void give(ConnectionEnd sender, byte[] bytes) {
        given.get(sender).writeBytes(bytes);
        sender.unsent.add(ByteBuffer.wrap(bytes));
    }

    void give(ConnectionEnd sender, int size) {
        byte[] bytes = new byte[size];
        random.nextBytes(bytes);
        give(sender, bytes);
    }

    /** Queues about 1 MiB at each end, as more small and large sends than the end's queues hold. */
    void flood() {
        for (int i = 0; i < 80; i++) {
            give(near, i % 4 == 0 ? random.nextInt(1, ConnectionEnd.MAX_BYTES) : random.nextInt(1, 3000));
            give(far, i % 4 == 1 ? random.nextInt(1, ConnectionEnd.MAX_BYTES) : random.nextInt(1, 3000));
        }
    }

    /** Waits for all bytes to arrive once, in order and intact, without a failure. Returns the virtual time taken. */
    long deliver() {
        long start = bed.poller.nanoTime();
        bed.until(() -> near.hasFailed || far.hasFailed || (hasDelivered(near, far) && hasDelivered(far, near)));
        assertThat(List.of(near, far)).noneMatch(side -> side.hasFailed || side.failedSends > 0);
        assertNothingInvented();
        return bed.poller.nanoTime() - start;
    }

    boolean hasDelivered(ConnectionEnd from, ConnectionEnd to) {
        return from.pending == 0 && to.arrived.size() >= given.get(from).size();
    }

    void assertNothingInvented() {
        assertThat(far.arrived.toByteArray()).isEqualTo(givenBy(near, far.arrived.size()));
        assertThat(near.arrived.toByteArray()).isEqualTo(givenBy(far, near.arrived.size()));
    }

    private byte[] givenBy(ConnectionEnd sender, int maxBytes) {
        byte[] all = given.get(sender).toByteArray();
        return Arrays.copyOf(all, Math.min(maxBytes, all.length));
    }

    /** Connects again after both ends have been told of the end of the last connection. */
    void reconnect() throws IOException {
        for (ConnectionEnd end : List.of(near, far)) {
            end.isConnected = end.hasFailed = false;
            end.ends = 0;
        }
        near.connectTo(bed, far);
        bed.until(() -> near.isConnected && far.isConnected);
    }

    /** Asserts that both ends are on devices whose names begin so, which a fallback's would not. */
    void assertOn(String prefix) {
        for (ConnectionEnd end : List.of(near, far))
            assertThat(end.path().toString()).startsWith(prefix);
    }

    long count(String name) {
        return simulation.counters().get(name);
    }

    @Override
    public void close() {
        try (bed) {
            near.abort();
            far.abort();
            assertThat(List.of(near, far))
                    .extracting(side -> side.context.counters().get("pool.leased_bytes"))
                    .containsOnly(0L);
        }
    }
}
