package io.verbena.conformance;

import io.verbena.base.Status;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * The base of the conformance suite, which defines the verbs' behaviour. Each test gets two hosts with a device each.
 */
@ParameterizedClass
@MethodSource("providers")
abstract class ConformanceBase {
    static final QueuePairOptions DEFAULTS = QueuePairOptions.defaults();
    /**
     * Gives up on a silent peer within a second. Use only for a peer that never answers: a slow peer would fail too.
     */
    static final QueuePairOptions SHORT_TIMEOUT =
            DEFAULTS.toBuilder().timeout(14).retryCount(2).build();

    @Parameter
    Provider provider;

    Host near;
    Host far;

    private final List<Device> devices = new ArrayList<>();
    private Supplier<Device> network;

    /** The two ends of a connection. */
    record Rc(RcQueuePair near, RcQueuePair far) {}

    static List<Provider> providers() {
        return Provider.chosen();
    }

    @BeforeEach
    final void openHosts() {
        network = provider.newNetwork();
        near = newHost();
        far = newHost();
    }

    final Host newHost() {
        devices.add(network.get());
        return new Host(provider, devices.getLast());
    }

    @AfterEach
    final void closeHosts() {
        devices.forEach(Device::close);
    }

    final boolean has(SoftRoceQuirk quirk) {
        return provider.quirks().contains(quirk);
    }

    /** Returns the status that the specification requires, or {@code quirky} on a device with the quirk. */
    final Status statusUnless(SoftRoceQuirk quirk, Status quirky, Status specified) {
        return has(quirk) ? quirky : specified;
    }

    final Rc connect() {
        return connect(DEFAULTS);
    }

    final Rc connect(QueuePairOptions options) {
        return connect(near.rc(options), far.rc(options));
    }

    /** Connects, and warms up the provider's access to the far memory, so that tests run its steady-state path. */
    final Rc connect(RcQueuePair nearPair, RcQueuePair farPair) {
        Host.join(nearPair, farPair);
        if (nearPair.sendCompletions().equals(near.completions)) near.warmUp(nearPair, far.memory.remote());
        return new Rc(nearPair, farPair);
    }
}
