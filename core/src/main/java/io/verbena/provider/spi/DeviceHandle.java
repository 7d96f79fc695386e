package io.verbena.provider.spi;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.Port;
import io.verbena.base.RdmaException;
import io.verbena.base.Route;
import io.verbena.base.Status;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.random.RandomGenerator;

/** A provider's open device. An {@code owner} parameter is the verbs object that the new handle's events refer to. */
public interface DeviceHandle {
    String name();

    Set<Capability> capabilities();

    long limit(Limit limit);

    List<Port> ports();

    default OptionalInt numaNode() {
        return OptionalInt.empty();
    }

    Counters counters();

    /** Returns whether a window's key reaches only the window, and not the rest of its region. */
    default boolean checksWindowBounds() {
        return true;
    }

    /** Explains a failed completion. A device overrides this method if its vendor error tells more than the status. */
    default String explain(Status status, int vendorError) {
        return status.explanation();
    }

    /** Returns a thread-safe generator, which is unpredictable except in the simulator. */
    RandomGenerator random();

    /** Creates a poller on this device's clock. */
    Poller newPoller();

    EventSource<DeviceEvent> events();

    /** Allocates zero-filled, page-aligned memory of the kind that this device is fastest with. */
    NativeMemory allocate(long bytes);

    /**
     * Returns whether using the route will not wait for the peer's link-layer address. If it would, the device looks the
     * address up in the background, and then runs {@code onDone} on any thread. Thread-safe.
     *
     * @throws RdmaException if the peer has just failed to answer
     */
    default boolean tryResolve(Route route, Runnable onDone) {
        return true;
    }

    /** Throws {@link RdmaException} if the machine lacks what the device's connection manager needs. */
    ConnectionManagerHandle newConnectionManager();

    DomainHandle newDomain();

    /** Creates a completion channel. Each event is the owner of the completion queue that fired. */
    EventSource<Object> newChannel();

    CompletionQueueHandle newCompletionQueue(int capacity, EventSource<Object> channel, boolean timed, Object owner);

    void close();
}
