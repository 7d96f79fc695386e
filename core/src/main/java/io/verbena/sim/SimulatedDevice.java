package io.verbena.sim;

import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.internal.pool.DeviceWrapper;
import io.verbena.provider.roce.RoceDevice;
import io.verbena.provider.roce.UdpDevice;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.verbs.Device;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.random.RandomGenerator;

/** A RoCE device on the simulated network. The virtual clock runs its engine, in place of a service thread. */
final class SimulatedDevice extends RoceDevice implements WorkerService {

    final SimulatedPacketIo packetIo;
    final Device device;
    final SimulatedDeviceOptions options;
    /** The TCP listeners at this device's address, by port. */
    final Map<Integer, SimulatedSockets.SimulatedListener> listeners = new HashMap<>();

    private final String name;
    private final VirtualClock clock;
    private final Worker engine;
    private long nextRunAt = Long.MAX_VALUE;
    private long pausedUntil;
    private boolean isDown;

    SimulatedDevice(
            String name,
            VirtualClock clock,
            SimulatedPacketIo packetIo,
            RandomGenerator random,
            SimulatedDeviceOptions options) {
        super(random, packetIo, options.mtu(), null);
        this.name = name;
        this.clock = clock;
        this.packetIo = packetIo;
        this.options = options;
        this.engine = startEngine();
        this.device = DeviceWrapper.wrap(this);
        packetIo.owner = this;
        engine.parkPermanently();
    }

    @Override
    protected boolean probesPaths() {
        return UdpDevice.isNamed(name);
    }

    boolean isDown() {
        return isDown;
    }

    @Override
    protected boolean isPaused() {
        return pausedUntil > nanoTime();
    }

    long pausedUntil() {
        return pausedUntil;
    }

    void pauseUntil(long time) {
        pausedUntil = Math.max(pausedUntil, time);
        clock.at(time, this::runEngine);
    }

    void onArrival(SimulatedPacket packet) {
        if (isDown) return;
        packetIo.enqueue(packet);
        serveBy(nanoTime());
    }

    @Override
    public void serveBy(long deadline) {
        if (deadline >= nextRunAt) return;
        nextRunAt = deadline;
        clock.at(deadline, () -> {
            if (nextRunAt == deadline) runEngine();
        });
    }

    private void runEngine() {
        nextRunAt = Long.MAX_VALUE;
        if (!isDown && !isPaused()) engine.runParked();
    }

    @Override
    public long nanoTime() {
        return clock.nanoTime();
    }

    @Override
    protected Runnable onEmptyPoll() {
        return clock::onEmptyPoll;
    }

    @Override
    public Poller newPoller() {
        return Poller.on(clock);
    }

    @Override
    public long limit(Limit limit) {
        return Math.min(super.limit(limit), options.limits().getOrDefault(limit, Long.MAX_VALUE));
    }

    @Override
    public Set<Capability> capabilities() {
        Set<Capability> left = EnumSet.copyOf(super.capabilities());
        left.removeAll(options.lacking());
        return Collections.unmodifiableSet(left);
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public WorkerService service() {
        return this;
    }

    @Override
    protected void setWakeOnPacket(boolean watching) {}

    @Override
    protected boolean hasPacketsWaiting() {
        return false;
    }

    /** Stops all traffic to and from the device. */
    @Override
    public void close() {
        isDown = true;
    }
}
