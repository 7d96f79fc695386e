package io.verbena.provider.spi;

import io.verbena.base.Capability;
import io.verbena.base.Counters;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.Port;
import io.verbena.base.Status;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.random.RandomGenerator;

/** An open device. An {@code owner} is the verbs object that events about the new handle are to name. */
public interface DeviceHandle {
    String name();

    Set<Capability> capabilities();

    long limit(Limit limit);

    List<Port> ports();

    default OptionalInt numaNode() {
        return OptionalInt.empty();
    }

    Counters counters();

    /** A device may know more of a failure than its status says. */
    default String explain(Status status, int vendorError) {
        return status.explanation();
    }

    /** Unpredictable, except in the simulator. Thread-safe. */
    RandomGenerator random();

    /** A poller on the clock that this device follows. */
    Poller newPoller();

    EventSource<DeviceEvent> events();

    /** Zeroed, page-aligned memory of the kind that this device is fastest with. */
    NativeMemory allocate(long bytes);

    DomainHandle newDomain();

    /** A channel whose events are the owners of its completion queues. */
    EventSource<Object> newChannel();

    CompletionQueueHandle newCompletionQueue(int capacity, EventSource<Object> channel, boolean timed, Object owner);

    void close();
}
