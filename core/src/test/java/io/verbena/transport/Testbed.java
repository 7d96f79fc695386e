package io.verbena.transport;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Poller;
import io.verbena.internal.access.InternalAccess;
import io.verbena.sim.Conditions;
import io.verbena.sim.NamedDevices;
import io.verbena.sim.SimulatedDeviceOptions;
import io.verbena.sim.Simulation;
import io.verbena.sim.StrictNic;
import io.verbena.testing.VendorShim;
import io.verbena.verbs.Device;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Hosts that reach each other by one kind of device, and one thread that polls whatever runs on them. */
public final class Testbed implements AutoCloseable {
    /** The kinds of device. The contract suites run once for each. */
    public enum Kind {
        SHM,
        UDP,
        TCP,
        SIMULATED,
        SIMULATED_WITH_LOSS,
        SIMULATED_CONNECTX,
        SIMULATED_RC_ALONE,
        /** Only messaging and streams run on it. */
        SIMULATED_IWARP,
        RXE;

        /** Returns the kinds for messaging and streams, which also run on iWARP. */
        public static List<Kind> chosenWithIwarp() {
            if (System.getProperty("verbena.providers") != null) return chosen();
            return Stream.concat(chosen().stream(), Stream.of(SIMULATED_IWARP)).toList();
        }

        /** Returns the kinds in the property {@code verbena.providers}, or else all that need no rig and run every transport. */
        public static List<Kind> chosen() {
            String names = System.getProperty(
                    "verbena.providers",
                    "SHM,UDP,TCP,SIMULATED,SIMULATED_WITH_LOSS,SIMULATED_CONNECTX,SIMULATED_RC_ALONE");
            return Arrays.stream(names.split(",", -1)).map(Kind::valueOf).toList();
        }

        public static List<Kind> threaded() {
            return chosen().stream().filter(kind -> !kind.isSimulated()).toList();
        }

        public boolean isSimulated() {
            return name().startsWith("SIMULATED");
        }

        /** Returns whether registering memory takes a call into the kernel. */
        public boolean isNic() {
            return this == SIMULATED_CONNECTX || this == SIMULATED_RC_ALONE || this == SIMULATED_IWARP || this == RXE;
        }
    }

    public static final Duration PATIENCE = Duration.ofSeconds(60);

    /**
     * A timeout that a test waits out, and that a live peer must beat in the same test. No test may fail because a
     * thread was delayed for less than this time.
     */
    public static final Duration SHORT_TIMEOUT = Duration.ofSeconds(2);

    public final Poller poller;
    /** The simulation, or null on real devices. */
    public final Simulation simulation;

    private final Kind kind;
    private final Map<Context, Device> devices = new LinkedHashMap<>();
    private final List<IntSupplier> polled = new CopyOnWriteArrayList<>();
    private String simulatedOption;
    private String simulatedName;
    private List<SimulatedDeviceOptions> simulatedDevices = List.of(SimulatedDeviceOptions.defaults());
    private UnaryOperator<ContextOptions.Builder> contextOptions = options -> options;

    /** The longest virtual time that one poll has taken. */
    public long longestPollNanos;

    public Testbed(Kind kind) {
        this(kind, kind.isSimulated() ? Simulation.withSeed(Long.getLong(Simulation.SEED_PROPERTY, 1)) : null);
        if (kind == Kind.SIMULATED_CONNECTX) withDevices(StrictNic.CONNECTX.withoutLockLimit());
        if (kind == Kind.SIMULATED_RC_ALONE) withDevices(StrictNic.RC_ALONE.withoutLockLimit());
        if (kind == Kind.SIMULATED_IWARP) withDevices(StrictNic.iwarp());
        if (kind == Kind.SIMULATED_WITH_LOSS) {
            simulation.setConditions(Conditions.builder()
                    .loss(0.05)
                    .duplication(0.02)
                    .reordering(0.05)
                    .build());
        }
    }

    public Testbed(Simulation simulation) {
        this(Kind.SIMULATED, simulation);
    }

    private Testbed(Kind kind, Simulation simulation) {
        this.kind = kind;
        this.simulation = simulation;
        this.poller = simulation == null ? Poller.open() : simulation.newPoller();
    }

    /** Returns default options that ignore the environment. */
    public static ContextOptions.Builder options() {
        return ContextOptions.builder(Map.of()).partitionKeyIndex(VendorShim.partitionKeyIndex());
    }

    /** Returns a loopback address of this process's own, so that a fixed port on it is free beside other test JVMs. */
    public static String privateLoopbackAddress(int host) {
        long pid = ProcessHandle.current().pid();
        return "127.%d.%d.%d".formatted(1 + (pid >> 8) % 254, pid & 0xFF, host);
    }

    public Context newContext() {
        return newContext(options());
    }

    public Context newContext(ContextOptions.Builder options) {
        if (simulation != null)
            return newContext(
                    options,
                    simulatedName == null
                            ? simulation.newDevice(simulatedDevices.get(devices.size() % simulatedDevices.size()))
                            : NamedDevices.newDevice(simulation, simulatedName));
        return newContextOn(
                kind == Kind.RXE ? "rxe" + devices.size() % 2 : kind.name().toLowerCase(Locale.ROOT), options);
    }

    /** Opens a context on the named real devices, whatever the testbed's kind. */
    public Context newContextOn(String device, ContextOptions.Builder options) {
        Context context =
                Context.open(contextOptions.apply(options.device(device)).build());
        devices.put(context, null);
        return context;
    }

    /** Has every simulated context take this device option, such as {@code tcp}. */
    public Testbed naming(String device) {
        simulatedOption = device;
        return this;
    }

    public Testbed withDevices(SimulatedDeviceOptions options) {
        return withDevices(List.of(options));
    }

    /** The contexts take these options in turn. */
    public Testbed withDevices(List<SimulatedDeviceOptions> options) {
        simulatedDevices = options;
        return this;
    }

    /** Has the options of every context on real devices changed last by this function. */
    public Testbed withOptions(UnaryOperator<ContextOptions.Builder> change) {
        contextOptions = change;
        return this;
    }

    /** Has the simulated devices take this name, by which the transports tell their kind. */
    public Testbed withDevicesNamed(String name) {
        simulatedName = name;
        return this;
    }

    public Context newContext(ContextOptions.Builder options, Device... simulated) {
        if (simulatedOption != null) options.device(simulatedOption);
        Context context = simulation.newContext(options.build(), simulated);
        devices.put(context, simulated[0]);
        return context;
    }

    /** Returns whether the NICs give peers the keys of windows. Plain Soft-RoCE must not, since those reach too far. */
    public boolean usesWindows() {
        return kind == Kind.RXE ? VendorShim.hasWindows() : kind == Kind.SIMULATED_CONNECTX;
    }

    /** Returns the first device of the context. */
    public Device deviceOf(Context context) {
        return kind.isSimulated()
                ? devices.get(context)
                : InternalAccess.contextState(context).adapters.devices().getFirst().device;
    }

    /** Returns the address at which peers reach the context's listeners. */
    public InetAddress addressOf(Context context) {
        return simulation == null
                ? InetAddress.getLoopbackAddress()
                : deviceOf(context).defaultPath().gid().gid().toInetAddress();
    }

    /** Polls {@code poll} during every wait, until the returned action is run. */
    public Runnable keepPolling(IntSupplier poll, Function<Poller, Poller.Membership> join) {
        Poller.Membership membership = join.apply(poller);
        polled.add(poll);
        return () -> {
            membership.close();
            polled.remove(poll);
        };
    }

    /** Polls until the condition holds. Sleeps between polls, so that a lost wake-up fails the test. */
    public void until(BooleanSupplier condition) {
        assertThat(run(condition, PATIENCE)).as("the condition held in time").isTrue();
    }

    public void pass(Duration span) {
        run(() -> false, span);
    }

    private boolean run(BooleanSupplier condition, Duration span) {
        long deadline = poller.nanoTime() + span.toNanos();
        while (!condition.getAsBoolean()) {
            if (poller.nanoTime() - deadline >= 0) return false;
            int work = 0;
            for (var each : polled) {
                long start = poller.nanoTime();
                work += each.getAsInt();
                longestPollNanos = Math.max(longestPollNanos, poller.nanoTime() - start);
            }
            if (work > 0) continue;
            if (condition.getAsBoolean()) return true;
            try {
                poller.awaitNanos(deadline - poller.nanoTime());
            } catch (InterruptedException interrupted) {
                throw new AssertionError(interrupted);
            }
        }
        return true;
    }

    @Override
    public void close() {
        poller.close();
        devices.keySet().forEach(Context::close);
    }
}
