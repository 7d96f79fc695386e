package io.verbena.conformance;

import io.verbena.base.Access;
import io.verbena.sim.Conditions;
import io.verbena.sim.Simulation;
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

/** A configuration of devices that can reach each other. The conformance suite runs once for each. */
enum Provider {
    SHM,
    /** Peers cannot map memory that the user brings, so every operation goes through the rings. */
    SHM_WITH_USER_MEMORY {
        @Override
        Region memory(ProtectionDomain domain, long bytes, Access... access) {
            return domain.register(Arena.ofAuto().allocate(bytes, 4096), access);
        }
    },
    UDP {
        @Override
        Supplier<Device> newNetwork() {
            return () -> Device.open("udp");
        }
    },
    UDP_OVER_IPV6 {
        @Override
        Supplier<Device> newNetwork() {
            return () -> Device.open("udp:[::1]");
        }
    },
    UDP_PORTABLE {
        @Override
        Supplier<Device> newNetwork() {
            return () -> {
                System.setProperty("verbena.udp.portable", "true");
                try {
                    return Device.open("udp");
                } finally {
                    System.clearProperty("verbena.udp.portable");
                }
            };
        }
    },
    SIMULATED {
        @Override
        Supplier<Device> newNetwork() {
            return Simulation.withSeed(1)::newDevice;
        }
    },
    SIMULATED_WITH_LOSS {
        @Override
        Supplier<Device> newNetwork() {
            Simulation simulation = Simulation.withSeed(Long.getLong(Simulation.SEED_PROPERTY, 1));
            simulation.setConditions(
                    Conditions.builder().loss(0.05).reordering(0.05).build());
            return simulation::newDevice;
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

    /** Returns the providers in the property {@code verbena.providers}, or else all that need neither rig nor IPv6. */
    static List<Provider> chosen() {
        String names = System.getProperty("verbena.providers");
        return names == null
                ? Arrays.stream(values())
                        .filter(provider -> provider != RXE && provider != UDP_OVER_IPV6)
                        .toList()
                : Arrays.stream(names.split(",", -1)).map(Provider::valueOf).toList();
    }

    /** Returns the providers for UC and UD tests, because those queue pairs do not resend lost packets. */
    static List<Provider> lossless() {
        return chosen().stream()
                .filter(provider -> provider != SIMULATED_WITH_LOSS)
                .toList();
    }

    /** Returns the providers for tests with several threads. A simulation belongs to one thread. */
    static List<Provider> threaded() {
        return lossless().stream().filter(provider -> provider != SIMULATED).toList();
    }

    Set<SoftRoceQuirk> quirks() {
        return this == RXE ? EnumSet.allOf(SoftRoceQuirk.class) : Set.of();
    }

    /** Returns the factory for the devices of one test. */
    Supplier<Device> newNetwork() {
        return () -> Device.open("shm");
    }

    Region memory(ProtectionDomain domain, long bytes, Access... access) {
        return domain.allocate(bytes, access);
    }
}
