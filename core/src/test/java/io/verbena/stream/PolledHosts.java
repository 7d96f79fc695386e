package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Capability;
import io.verbena.sim.Simulation;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Makes a test's hosts, and checks on closing that every buffer is back in its pool. */
final class PolledHosts implements AutoCloseable {
    static final String TCP = "TCP";

    final Testbed bed;
    final boolean isOnTcp;
    final boolean isOnNic;

    /** Whether a device sends leases where they lie. A write copies them into a ring or a socket. */
    final boolean sendsLeasesInPlace;

    private final List<Context> contexts = new ArrayList<>();
    private final List<PolledHost> hosts = new ArrayList<>();

    PolledHosts(String path) {
        this.isOnTcp = path.equals(TCP);
        this.isOnNic = Testbed.Kind.valueOf(path).isNic();
        this.sendsLeasesInPlace = !isOnTcp && !path.equals(Testbed.Kind.SHM.name());
        this.bed = new Testbed(Testbed.Kind.valueOf(path));
    }

    PolledHosts(Simulation simulation) {
        this.isOnTcp = false;
        this.isOnNic = false;
        this.sendsLeasesInPlace = true;
        this.bed = new Testbed(simulation);
    }

    static List<String> paths() {
        return Testbed.Kind.chosenWithIwarp().stream().map(Enum::name).toList();
    }

    static List<String> threadedPaths() {
        return Testbed.Kind.threaded().stream().map(Enum::name).toList();
    }

    /** Call this once there is a host. */
    boolean isOnIwarp() {
        return isOnNic && !bed.deviceOf(contexts.getFirst()).supports(Capability.CONNECT_BY_ADDRESS);
    }

    Context newContext(ContextOptions.Builder options) {
        return isOnTcp ? on("tcp", options) : keep(bed.newContext(options));
    }

    /** Opens a context on real devices. */
    Context on(String device, ContextOptions.Builder options) {
        return keep(Context.open(options.device(device).build()));
    }

    private Context keep(Context context) {
        contexts.add(context);
        return context;
    }

    PolledHost add() throws IOException {
        return add(PolledHost.options());
    }

    PolledHost add(StreamOptions.Builder options) throws IOException {
        return add(newContext(Testbed.options()), options);
    }

    PolledHost add(Context context, StreamOptions.Builder options) throws IOException {
        hosts.add(new PolledHost(bed, context, options));
        return hosts.getLast();
    }

    /** Adds a host on these simulated devices. */
    PolledHost add(ContextOptions.Builder options, Device... devices) throws IOException {
        return add(keep(bed.newContext(options, devices)), PolledHost.options());
    }

    /** Sends that many bytes in each direction, checks them, and has both ends close. */
    void exchange(PolledHost.Pair pair, int size) {
        byte[] there = RecordingSocket.bytes(1, size);
        byte[] back = RecordingSocket.bytes(2, size);
        pair.near().send(there).then(StreamSocket::shutdownOutput);
        pair.far().send(back).then(StreamSocket::shutdownOutput);
        pair.near().setReading(true);
        pair.far().setReading(true);
        bed.until(() -> pair.near().isOver() && pair.far().isOver());
        assertThat(Arrays.asList(pair.near().readFailure, pair.far().readFailure))
                .containsOnlyNulls();
        assertThat(pair.far().received.toByteArray()).isEqualTo(there);
        assertThat(pair.near().received.toByteArray()).isEqualTo(back);
        pair.near().socket.close();
        pair.far().socket.close();
        bed.until(() -> pair.near().disconnects == 1 && pair.far().disconnects == 1);
    }

    @Override
    public void close() {
        try (bed) {
            hosts.forEach(host -> host.endpoint.abort());
            contexts.forEach(Context::close);
            assertThat(contexts).allMatch(context -> context.counters().get("pool.leased_bytes") == 0);
        }
    }
}
