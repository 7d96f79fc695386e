package io.verbena.internal.pool;

import io.verbena.base.RdmaException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;

/** The devices of a context on which one endpoint has set itself up. A NIC joins when its port first comes up. */
public final class EndpointAdapters {
    /** The devices, in the order in which they were set up. */
    public final List<Adapter> usable = new ArrayList<>();

    /** Why the other devices are not used. */
    public final List<String> unusable = new ArrayList<>();

    private final Adapters adapters;
    private final Comparator<Adapter> order;
    private final Consumer<Adapter> setUp;
    private final Set<Adapter> tried = new HashSet<>();
    private final List<String> failures = new ArrayList<>();

    public EndpointAdapters(Adapters adapters, Comparator<Adapter> order, Consumer<Adapter> setUp) {
        this.adapters = adapters;
        this.order = order;
        this.setUp = setUp;
    }

    /** Sets up the devices that are new. Throws {@link RdmaException} if that fails on a named device. */
    public void update() {
        for (Adapter adapter : adapters.devices().stream().sorted(order).toList()) {
            if (!tried.add(adapter)) continue;
            try {
                setUp.accept(adapter);
                usable.add(adapter);
            } catch (RdmaException failure) {
                if (!adapters.isAuto()) throw failure;
                failures.add(adapter + ": " + failure.getMessage());
                if (adapter.kind == Adapter.Kind.NIC)
                    adapters.unusedNics.warn(adapter.toString(), failure.getMessage());
            }
        }
        unusable.clear();
        unusable.addAll(adapters.problems());
        unusable.addAll(failures);
    }
}
