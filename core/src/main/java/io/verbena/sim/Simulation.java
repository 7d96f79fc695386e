package io.verbena.sim;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.Counters;
import io.verbena.base.Gid;
import io.verbena.base.Poller;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.Platform;
import io.verbena.provider.soft.WorkerService;
import io.verbena.sim.SimulatedNetwork.Direction;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.random.RandomGenerator;
import java.util.stream.LongStream;

/**
 * Any number of RoCEv2 devices on one thread, with a virtual clock and a network whose faults come from a seed. The
 * same program with the same seed and the same release of Verbena behaves identically, packet for packet.
 *
 * <p>The devices are ordinary {@link Device}s that run the code of the {@code udp} device. Time passes only in
 * {@link #runFor}, {@link #runUntil}, a device's waits, and a poll that finds nothing, which takes a microsecond. Only
 * one thread may use a simulation and its devices.
 */
public final class Simulation implements AutoCloseable {
    /** The system property that makes {@link #check} run only the given seed. */
    public static final String SEED_PROPERTY = "verbena.seed";

    /** A test, run once for each seed. */
    @FunctionalInterface
    public interface Scenario {
        void run(Simulation simulation) throws Exception;
    }

    private static final long FIRST_ADDRESS = 0xFFFF_0A00_0001L; // ::ffff:10.0.0.1

    private static final long FIRST_CHANGED_ADDRESS = 0xFFFF_0A80_0001L; // ::ffff:10.128.0.1

    private final VirtualClock clock = new VirtualClock();
    private final List<PcapWriter> captures = new ArrayList<>();
    private final Map<Device, SimulatedDevice> started = new LinkedHashMap<>();
    private final long seed;
    private final Random random;
    private final SimulatedNetwork network;
    private int changedAddresses;

    private Simulation(long seed) {
        this.seed = seed;
        // Random's sequence is specified, so it replays on any JDK. Mix the seed, because nearby seeds start alike.
        this.random = new Random(Long.rotateLeft(seed * 0x9E37_79B9_7F4A_7C15L, 29));
        this.network = new SimulatedNetwork(clock, new Random(random.nextLong()));
    }

    public static Simulation withSeed(long seed) {
        return new Simulation(seed);
    }

    /**
     * Runs the scenario with each seed from 1 to {@code seeds}, or only with the seed in {@link #SEED_PROPERTY}.
     *
     * @throws AssertionError for the first seed that fails, naming that seed
     */
    public static void check(long seeds, Scenario scenario) {
        if (seeds < 1) throw new IllegalArgumentException("A check needs at least 1 seed, not " + seeds + ".");
        Long only = Long.getLong(SEED_PROPERTY);
        (only == null ? LongStream.rangeClosed(1, seeds) : LongStream.of(only)).forEach(seed -> {
            Simulation simulation = withSeed(seed);
            try (simulation) {
                scenario.run(simulation);
            } catch (Exception | AssertionError failure) {
                if (failure instanceof InterruptedException)
                    Thread.currentThread().interrupt();
                throw new AssertionError(
                        "Seed %d failed after %s. Replay it with -D%s=%d. %s"
                                .formatted(seed, Duration.ofNanos(simulation.nanoTime()), SEED_PROPERTY, seed, failure),
                        failure);
            }
        });
    }

    public long seed() {
        return seed;
    }

    /** Returns the generator for the scenario's own random choices, so that they replay too. */
    public RandomGenerator random() {
        return random;
    }

    /** Returns the virtual time, which starts at 0. */
    public long nanoTime() {
        return clock.nanoTime();
    }

    /** Returns the counts of what the network has done to packets. Each device also has counters of its own. */
    public Counters counters() {
        return network.counters.view();
    }

    /** Adds a device. The first is {@code sim0} at 10.0.0.1, and so on. */
    public Device newDevice() {
        return newDevice(SimulatedDeviceOptions.defaults());
    }

    public Device newDevice(SimulatedDeviceOptions options) {
        return newDevice("sim" + network.devices.size(), options);
    }

    /** Transports tell a device's kind from its name, so tests can have a device stand in for {@code shm}. */
    Device newDevice(String name, SimulatedDeviceOptions options) {
        return start(name, Gid.of(0, FIRST_ADDRESS + network.devices.size()), options);
    }

    private Device start(String name, Gid gid, SimulatedDeviceOptions options) {
        var simulated = new SimulatedDevice(
                name, clock, network, new SimulatedPacketIo(network, gid), new Random(random.nextLong()), options);
        network.devices.put(gid, simulated);
        started.put(simulated.device, simulated);
        return simulated.device;
    }

    /** Creates a context with the default options, ignoring the environment variables. */
    public Context newContext(Device... devices) {
        return newContext(ContextOptions.builder(Map.of()).build(), devices);
    }

    /**
     * Creates a simulated host for the transports, with this simulation's clock, randomness and TCP. The context owns
     * the devices, and prefers them in the order given. Peers pass a device's name or address to {@code connect(host,
     * port)}.
     */
    public Context newContext(ContextOptions options, Device... devices) {
        if (devices.length == 0) throw new IllegalArgumentException("A context needs a device. Pass newDevice().");
        var sockets = new SimulatedSockets(
                network, clock, Arrays.stream(devices).map(this::find).toList());
        long hostSeed = random.nextLong();
        var tcp = new SimulatedTcpDevice(clock, find(devices[0]), new Random(~hostSeed));
        var platform = new Platform(
                clock::nanoTime,
                this::newPoller,
                new Random(hostSeed),
                sockets,
                Platform.UNKNOWN_HOST,
                action -> clock.at(nanoTime(), action),
                clock);
        var adapters = new Adapters(List.of(devices), tcp, options.path(), options.device());
        for (Device device : devices) find(device).onPortEvent = adapters::takeEvents;
        return InternalAccess.newContext(options, platform, adapters);
    }

    /** Creates a poller whose waits advance the virtual time. */
    public Poller newPoller() {
        return Poller.on(clock);
    }

    public void runFor(Duration span) {
        clock.pass(NANOSECONDS.convert(span), () -> false);
    }

    /** Runs until the condition, which is tested repeatedly and may poll, holds. Returns false on a timeout. */
    public boolean runUntil(BooleanSupplier condition, Duration timeout) {
        return clock.runUntil(condition, NANOSECONDS.convert(timeout));
    }

    /** Runs the action after the delay, from within whichever call is then advancing the time. */
    public void schedule(Duration delay, Runnable action) {
        clock.at(after(delay), action);
    }

    public Conditions conditions() {
        return network.conditions;
    }

    /** The conditions apply to the packets that are sent from now on. */
    public void setConditions(Conditions conditions) {
        network.conditions = conditions;
    }

    /** Drops the next packet that matches the rule, and only that packet. */
    public void dropNext(Predicate<SimulatedPacket> rule) {
        network.dropRules.add(rule);
    }

    /** Shows each packet to the observer as it is sent, before any fault. The observer must change nothing. */
    public void observe(Consumer<SimulatedPacket> observer) {
        network.observers.add(observer);
    }

    /** Writes each packet, as it is sent, to a pcap file for Wireshark. The file is complete after {@link #close}. */
    public void capture(Path file) {
        var capture = new PcapWriter(file);
        captures.add(capture);
        observe(packet -> capture.write(nanoTime(), packet));
    }

    /** Drops all packets in one direction until {@link #heal}. Cut both directions for a partition. */
    public void cut(Device from, Device to) {
        network.cuts.add(direction(from, to));
    }

    /** Undoes the cuts between two devices, in both directions. */
    public void heal(Device first, Device second) {
        network.cuts.remove(direction(first, second));
        network.cuts.remove(direction(second, first));
    }

    /** Holds all packets in one direction for the span, and then releases them in a burst. */
    public void stall(Device from, Device to, Duration span) {
        network.stalledUntil.merge(direction(from, to), after(span), Math::max);
    }

    /** Stops the device for the span, as a long GC pause or SIGSTOP would. Packets that arrive meanwhile are queued. */
    public void pause(Device device, Duration span) {
        find(device).pauseUntil(after(span));
    }

    /** Takes the device's port down or brings it up, and raises the event for that. No packet passes a port that is down. */
    public void setPortUp(Device device, boolean isUp) {
        find(device).setPortUp(isUp);
    }

    /** Gives the device a new IP address, at a new GID index, and raises {@code GID_CHANGE}. Its TCP connections go on. */
    public void changeGid(Device device) {
        SimulatedDevice simulated = find(device);
        network.devices.remove(simulated.packetIo.gid);
        simulated.changeGid(Gid.of(0, FIRST_CHANGED_ADDRESS + changedAddresses++));
        network.devices.put(simulated.packetIo.gid, simulated);
    }

    /** Gives the device a new LID, as a new subnet manager may, and raises {@code LID_CHANGE}. */
    public void changeLid(Device device) {
        find(device).changeLid();
    }

    /** Kills the device without notifying its peers. Its objects stay open, but it sends and receives no packets. */
    public void crash(Device device) {
        find(device).close();
    }

    public boolean hasCrashed(Device device) {
        return find(device).isDown();
    }

    /** Crashes the device if it is running, and starts a new, empty device with the same name and address. */
    public Device restart(Device device) {
        crash(device);
        return start(device.name(), find(device).packetIo.gid, find(device).options);
    }

    /**
     * Injects faults, drawn from the seed, into the existing devices during the coming span: changing
     * {@link Conditions}, cuts in one direction or both, stalls, pauses, and the given number of crashes. Only the
     * crashes outlast the span.
     */
    public void unleashFaults(Duration span, int crashes) {
        List<Device> devices = network.devices.values().stream()
                .map(simulated -> simulated.device)
                .toList();
        if (devices.isEmpty())
            throw new IllegalStateException("There is no device to bring faults upon. Add them first.");
        FaultSchedule.schedule(this, devices, span, crashes);
    }

    private long after(Duration span) {
        return nanoTime() + Math.clamp(NANOSECONDS.convert(span), 0, WorkerService.NEVER);
    }

    private Direction direction(Device from, Device to) {
        return new Direction(find(from).device, find(to).device);
    }

    private SimulatedDevice find(Device device) {
        SimulatedDevice simulated = started.get(device);
        if (simulated == null) throw new IllegalArgumentException(device + " is not a device of this simulation.");
        return simulated;
    }

    /** Closes every device, and then the captures. */
    @Override
    public void close() {
        started.keySet().forEach(Device::close);
        captures.forEach(PcapWriter::close);
    }
}
