package io.verbena.multirail;

import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.transport.Testbed;
import io.verbena.verbs.Device;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Two simulated hosts with some devices each, and a channel between them. */
final class TwoHosts implements AutoCloseable {
    final Simulation simulation;
    final Testbed bed;
    final List<Device> nearDevices;
    final List<Device> farDevices;
    final RecordingEndpoint near;
    final RecordingEndpoint far;
    Channel there;
    Channel back;

    TwoHosts(
            Simulation simulation,
            int nearCount,
            int farCount,
            SimulatedDeviceOptions device,
            MultirailOptions.Builder options) {
        this.simulation = simulation;
        this.bed = new Testbed(simulation);
        this.nearDevices = Stream.generate(() -> simulation.newDevice(device))
                .limit(nearCount)
                .toList();
        this.farDevices = Stream.generate(() -> simulation.newDevice(device))
                .limit(farCount)
                .toList();
        this.near = new RecordingEndpoint(
                bed, bed.newContext(Testbed.options().device("sim"), nearDevices.toArray(Device[]::new)), options);
        this.far = new RecordingEndpoint(
                bed, bed.newContext(Testbed.options().device("sim"), farDevices.toArray(Device[]::new)), options);
    }

    static TwoHosts of(int nearCount, int farCount, MultirailOptions.Builder options) {
        return new TwoHosts(Simulation.withSeed(1), nearCount, farCount, SimulatedDeviceOptions.defaults(), options);
    }

    /** Waits until all rails have been found. */
    TwoHosts connect() {
        there = near.connect(far);
        back = far.connected.getLast();
        bed.pass(Duration.ofSeconds(1));
        return this;
    }

    void transfer(int count, long size) {
        near.transfer(there, far, back, count, size);
    }

    /** Cuts both directions between one of the near devices and all the far ones. */
    void cut(int nearIndex) {
        for (Device other : farDevices) {
            simulation.cut(nearDevices.get(nearIndex), other);
            simulation.cut(other, nearDevices.get(nearIndex));
        }
    }

    void heal(int nearIndex) {
        farDevices.forEach(other -> simulation.heal(nearDevices.get(nearIndex), other));
    }

    long count(String name) {
        return there.counters().get(name);
    }

    long dropped() {
        return simulation.counters().get("dropped.chosen");
    }

    @Override
    public void close() {
        near.endpoint.abort();
        far.endpoint.abort();
        bed.close();
    }
}
