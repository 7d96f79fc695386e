package io.verbena.sim;

import io.verbena.base.Capability;
import io.verbena.base.EventType;
import io.verbena.base.Gid;
import io.verbena.base.Limit;
import io.verbena.base.Poller;
import io.verbena.base.PortState;
import io.verbena.base.Route;
import io.verbena.internal.pool.DeviceWrapper;
import io.verbena.provider.roce.RoceDevice;
import io.verbena.provider.roce.UdpDevice;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.NativeMemory;
import io.verbena.verbs.Device;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.random.RandomGenerator;

/** A RoCE device on the simulated network. The virtual clock runs its engine, in place of a service thread. */
final class SimulatedDevice extends RoceDevice implements WorkerService {

    final SimulatedPacketIo packetIo;
    final Device device;
    final SimulatedDeviceOptions options;
    /** The TCP listeners at this device's address, by port. */
    final Map<Integer, SimulatedSockets.SimulatedListener> listeners = new HashMap<>();

    /** Lets the context that owns the device take its port events, for which a real context has a thread. */
    Runnable onPortEvent = () -> {};

    private final SimulatedKernel kernel;
    private final AtomicLong registrations = counterRegistry.newCounter("kernel.registrations", "Memory registrations");
    private final AtomicLong lostReceives =
            counterRegistry.newCounter("receives.lost", "Receives that a closed queue pair never gave back");
    private final Set<Capability> capabilities;
    private final String name;
    private final VirtualClock clock;
    private final Worker engine;
    private long nextRunAt = Long.MAX_VALUE;
    private long pausedUntil;
    private boolean isDown;
    private boolean isPortUp = true;

    SimulatedDevice(
            String name,
            VirtualClock clock,
            SimulatedNetwork network,
            SimulatedPacketIo packetIo,
            RandomGenerator random,
            SimulatedDeviceOptions options) {
        super(random, packetIo, options.mtu(), null);
        this.name = name;
        this.clock = clock;
        this.packetIo = packetIo;
        this.options = options;
        this.kernel = new SimulatedKernel(this, network, clock, options);
        Set<Capability> left = EnumSet.allOf(Capability.class);
        left.removeAll(options.lacking());
        if (options.controlCallTime().isPositive()) left.remove(Capability.FAST_REGISTRATION);
        if (options.minAckTimeout().isPositive()) left.remove(Capability.EXACT_TIMEOUTS);
        this.capabilities = Collections.unmodifiableSet(left);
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
        return capabilities;
    }

    @Override
    protected int maxInlineBytes() {
        return options.maxInlineBytes();
    }

    @Override
    protected void onControlCall() {
        kernel.call();
    }

    @Override
    protected Runnable chargeCreation(String action, long pinnedBytes) {
        return kernel.create(action, pinnedBytes);
    }

    @Override
    protected Runnable publish(SoftRegion region, NativeMemory memory, boolean ownsMemory) {
        registrations.incrementAndGet();
        return () -> {};
    }

    @Override
    protected void resolve(Route route) {
        if (options.neighbourTimeout().isPositive()) kernel.resolve(route);
    }

    @Override
    public boolean tryResolve(Route route, Runnable onDone) {
        return options.neighbourTimeout().isZero() || kernel.neighbours.tryResolve(route, onDone);
    }

    @Override
    protected long ackTimeoutNanos(long asked) {
        return Math.max(asked, options.minAckTimeout().toNanos());
    }

    @Override
    protected long flushDelayNanos() {
        return options.flushDelay().toNanos();
    }

    @Override
    protected boolean onUnflushedReceive() {
        if (options.flushDelay().isPositive()) lostReceives.incrementAndGet();
        return options.flushDelay().isPositive();
    }

    @Override
    protected PortState portState() {
        return isPortUp ? PortState.ACTIVE : PortState.DOWN;
    }

    boolean isPortUp() {
        return isPortUp;
    }

    void setPortUp(boolean isUp) {
        if (isUp == isPortUp) return;
        isPortUp = isUp;
        raise(isUp ? EventType.PORT_ACTIVE : EventType.PORT_ERR);
    }

    void changeGid(Gid gid) {
        setAddress(gid, packetIo.port);
        raise(EventType.GID_CHANGE);
    }

    /** The LID of a software RoCE device is its UDP port. */
    void changeLid() {
        setAddress(packetIo.gid, packetIo.port + 1);
        raise(EventType.LID_CHANGE);
    }

    private void raise(EventType type) {
        raisePortEvent(type, 1);
        clock.after(0, onPortEvent);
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
