package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;

/** An endpoint on a testbed, whose handler records every event. */
class Node implements EndpointHandler {
    @SuppressWarnings("ArrayRecordComponent")
    record Received(Peer sender, UUID id, byte[] bytes) {}

    record Result(Peer peer, long handle, RdmaException failure) {}

    final Context context;
    final Endpoint endpoint;
    final List<Received> received = new ArrayList<>();
    final List<Result> results = new ArrayList<>();
    final List<Peer> connected = new ArrayList<>();
    final List<Peer> disconnected = new ArrayList<>();
    Consumer<Message> onMessage =
            message -> received.add(new Received(message.sender(), message.id(), message.toByteArray()));
    Function<Message, Lease> buffers = _ -> null;

    final List<Long> abandonedSizes = new ArrayList<>();
    int timesWritable;

    private final Testbed bed;
    private Runnable stopPolling;

    Node(Testbed bed) {
        this(bed, bed.newContext(), options());
    }

    Node(Testbed bed, EndpointOptions.Builder options) {
        this(bed, bed.newContext(), options);
    }

    Node(Testbed bed, Context context, EndpointOptions.Builder options) {
        this.bed = bed;
        this.context = context;
        this.endpoint = Endpoint.open(context, options.build(), this);
        startPolling();
    }

    /** Returns a simulated device that, like a NIC, gives no region to a message. Without windows, large messages travel in frames. */
    static Device newDeviceWithSlowKeys(Simulation simulation, boolean hasWindows) {
        return simulation.newDevice(SimulatedDeviceOptions.builder()
                .lacking(
                        hasWindows
                                ? Set.of(Capability.FAST_REGISTRATION)
                                : Set.of(Capability.FAST_REGISTRATION, Capability.MEMORY_WINDOWS))
                .build());
    }

    static EndpointOptions.Builder options() {
        return EndpointOptions.builder().maxPeers(100);
    }

    /** Returns random bytes, which are the same for the same arguments. */
    static byte[] bytes(long seed, int size) {
        byte[] bytes = new byte[size];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    final void startPolling() {
        stopPolling = bed.keepPolling(endpoint::poll, endpoint::join);
    }

    final void stopPolling() {
        stopPolling.run();
    }

    Peer connect(Node other) {
        Peer peer = endpoint.connect(other.endpoint.address());
        bed.until(() -> peer.state() != ConnectionState.CONNECTING);
        assertThat(peer.failure()).isEmpty();
        bed.until(() -> other.peerFor(this) != null);
        return peer;
    }

    Peer peerFor(Node other) {
        return connected.reversed().stream()
                .filter(peer -> peer.identity().equals(other.endpoint.address().identity()))
                .findFirst()
                .orElse(null);
    }

    /** Repeats the attempt until it meets no back pressure, and returns its handle. */
    long send(LongSupplier attempt) {
        long[] handle = {Peer.BACK_PRESSURED};
        bed.until(() -> handle[0] != Peer.BACK_PRESSURED || (handle[0] = attempt.getAsLong()) != Peer.BACK_PRESSURED);
        return handle[0];
    }

    void awaitSuccesses(int count) {
        bed.until(() -> results.size() >= count);
        assertThat(results).hasSize(count).allMatch(result -> result.failure() == null);
    }

    long leasedBytes() {
        return context.counters().get("pool.leased_bytes");
    }

    @Override
    public void onMessage(Message message) {
        onMessage.accept(message);
    }

    @Override
    public void onSent(Peer peer, long handle) {
        results.add(new Result(peer, handle, null));
    }

    @Override
    public void onSendFailed(Peer peer, long handle, RdmaException failure) {
        results.add(new Result(peer, handle, failure));
    }

    @Override
    public void onWritable(Peer peer) {
        timesWritable++;
    }

    @Override
    public void onConnected(Peer peer) {
        connected.add(peer);
    }

    @Override
    public void onDisconnected(Peer peer) {
        disconnected.add(peer);
    }

    @Override
    public Lease bufferFor(Message announced) {
        return buffers.apply(announced);
    }

    @Override
    public void onAbandoned(Message announced) {
        abandonedSizes.add(announced.size());
    }
}
