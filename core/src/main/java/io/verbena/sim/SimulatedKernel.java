package io.verbena.sim;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.provider.spi.NeighbourCache;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What the kernel does for a simulated NIC: it takes time for control calls, pins memory, and looks up neighbours. */
final class SimulatedKernel {
    /** Linux's base_reachable_time. */
    private static final long NEIGHBOUR_LIFETIME_NANOS = SECONDS.toNanos(30);

    final NeighbourCache neighbours;

    private final SimulatedDevice device;
    private final SimulatedNetwork network;
    private final VirtualClock clock;
    private final SimulatedDeviceOptions options;
    private final Map<Gid, Long> answeredAt = new HashMap<>();
    private final AtomicLong calls;
    private final AtomicLong neighbourTimeouts;
    private final AtomicLong lockedBytes;

    SimulatedKernel(
            SimulatedDevice device, SimulatedNetwork network, VirtualClock clock, SimulatedDeviceOptions options) {
        this.device = device;
        this.network = network;
        this.clock = clock;
        this.options = options;
        this.neighbours = new NeighbourCache(clock::nanoTime, this::resolveInBackground);
        this.calls = device.counterRegistry.newCounter("kernel.calls", "Calls into the simulated kernel");
        this.neighbourTimeouts = device.counterRegistry.newCounter(
                "kernel.neighbour_timeouts", "Peers whose link-layer address was not found in time");
        this.lockedBytes = device.counterRegistry.newLevel("kernel.locked_bytes", "Bytes of locked memory");
    }

    void call() {
        calls.incrementAndGet();
        clock.block(options.controlCallTime().toNanos());
    }

    /** Makes the call that creates an object, and returns the call that destroys it. */
    Runnable create(String action, long pinnedBytes) {
        call();
        long left = device.limit(Limit.LOCKED_BYTES) - lockedBytes.get();
        if (pinnedBytes > left)
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Cannot %s on %s: that pins %d bytes, and the limit of locked memory leaves %d. Ask for less, or raise LOCKED_BYTES."
                            .formatted(action, device.name(), pinnedBytes, left));
        lockedBytes.addAndGet(pinnedBytes);
        return () -> {
            call();
            lockedBytes.addAndGet(-pinnedBytes);
        };
    }

    /** Blocks and then throws, unless the peer is known or answers. */
    void resolve(Route route) {
        if (isKnownOrAnswers(route)) return;
        neighbourTimeouts.incrementAndGet();
        clock.block(options.neighbourTimeout().toNanos());
        throw new RdmaException(RdmaException.Kind.UNAVAILABLE, silenceOf(route));
    }

    private void resolveInBackground(Route route, Consumer<@Nullable String> onDone) {
        if (isKnownOrAnswers(route)) {
            clock.after(options.controlCallTime().toNanos(), () -> onDone.accept(null));
        } else {
            clock.after(options.neighbourTimeout().toNanos(), () -> {
                neighbourTimeouts.incrementAndGet();
                onDone.accept(silenceOf(route));
            });
        }
    }

    private boolean isKnownOrAnswers(Route route) {
        Gid gid = route.destinationGid().orElse(Gid.ZERO);
        SimulatedDevice peer = network.devices.get(gid);
        if (peer != null && network.isConnected(device, peer) && network.isConnected(peer, device))
            answeredAt.put(gid, clock.nanoTime());
        Long at = answeredAt.get(gid);
        return at != null && clock.nanoTime() - at < NEIGHBOUR_LIFETIME_NANOS;
    }

    private String silenceOf(Route route) {
        return "Cannot use the route from %s to %s, which does not answer ARP. Check the peer and its link."
                .formatted(device.name(), route.destinationGid().orElse(Gid.ZERO));
    }
}
