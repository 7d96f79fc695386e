package io.verbena.sim;

import io.verbena.verbs.Device;

/** Makes simulated devices that the transports take for {@code shm} or {@code udp}. */
public final class NamedDevices {
    private NamedDevices() {}

    public static Device newDevice(Simulation simulation, String name) {
        return simulation.newDevice(name, SimulatedDeviceOptions.defaults());
    }
}
