package io.verbena.conformance;

import io.verbena.base.Access;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.Region;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** One way to get devices that reach each other. The conformance suite runs once for each. */
enum Provider {
    SHM,
    /** Peers cannot map memory that the user brings, so every operation goes through the rings. */
    SHM_WITH_USER_MEMORY {
        @Override
        Region memory(ProtectionDomain domain, long bytes, Access... access) {
            return domain.register(Arena.ofAuto().allocate(bytes, 4096), access);
        }
    },
    /** The kernel's Soft-RoCE, which only the rig has. */
    RXE {
        @Override
        Supplier<Device> newNetwork() {
            var opened = new AtomicInteger();
            return () -> Device.open("rxe" + opened.getAndIncrement() % 2);
        }
    };

    /** All that need no rig, or those named in the property {@code verbena.providers}. */
    static List<Provider> chosen() {
        String names = System.getProperty("verbena.providers");
        return names == null
                ? Arrays.stream(values()).filter(provider -> provider != RXE).toList()
                : Arrays.stream(names.split(",", -1)).map(Provider::valueOf).toList();
    }

    Set<Quirk> quirks() {
        return this == RXE ? EnumSet.allOf(Quirk.class) : Set.of();
    }

    /** Opens the devices of one test. */
    Supplier<Device> newNetwork() {
        return () -> Device.open("shm");
    }

    Region memory(ProtectionDomain domain, long bytes, Access... access) {
        return domain.allocate(bytes, access);
    }
}
