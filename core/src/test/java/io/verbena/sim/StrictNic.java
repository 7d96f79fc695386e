package io.verbena.sim;

import static io.verbena.base.Capability.MEMORY_WINDOWS;
import static io.verbena.base.Capability.SHARED_RECEIVE_QUEUES;
import static io.verbena.base.Capability.UC_QUEUE_PAIRS;
import static io.verbena.base.Capability.UD_QUEUE_PAIRS;

import io.verbena.base.Capability;
import io.verbena.base.Mtu;
import java.time.Duration;
import java.util.Map;
import java.util.Set;

/** Simulated NICs that are {@link SimulatedDeviceOptions#strict}, each with the capabilities of one vendor's. */
public enum StrictNic {
    CONNECTX(),
    BROADCOM(UC_QUEUE_PAIRS, MEMORY_WINDOWS),
    INTEL(UC_QUEUE_PAIRS, SHARED_RECEIVE_QUEUES),
    /** Like Azure's mana, it has no inline data either. */
    RC_ALONE(UC_QUEUE_PAIRS, SHARED_RECEIVE_QUEUES, UD_QUEUE_PAIRS, MEMORY_WINDOWS);

    @SuppressWarnings("ImmutableEnumChecker")
    private final Set<Capability> lacking;

    StrictNic(Capability... lacking) {
        this.lacking = Set.of(lacking);
    }

    /** Intel's driver ignores the acknowledgement timeout, and the others have a floor. */
    public SimulatedDeviceOptions.Builder options() {
        SimulatedDeviceOptions.Builder options =
                SimulatedDeviceOptions.strict().toBuilder().lacking(lacking).mtu(Mtu.MTU_4096);
        if (this == INTEL) options.minAckTimeout(Duration.ofHours(1));
        return this == RC_ALONE ? options.maxInlineBytes(0) : options;
    }

    public SimulatedDeviceOptions withoutLockLimit() {
        return options().limits(Map.of()).build();
    }

    /** Returns an iWARP NIC, which is no member here because not every transport runs on it. */
    public static SimulatedDeviceOptions iwarp() {
        return INTEL.options()
                .limits(Map.of())
                .lacking(Set.of(Capability.CONNECT_BY_ADDRESS, Capability.ATOMICS, UC_QUEUE_PAIRS, UD_QUEUE_PAIRS))
                .build();
    }
}
