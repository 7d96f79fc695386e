package io.verbena.cli.conformance;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Capability;
import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.verbs.Device;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;

/** The table of checks. Each opens the device anew on a thread of its own, so that no failure or hang spoils the next. */
public final class ConformanceChecks {
    /** Each wait has the connect timeout, so the deadline for a whole check ends only a call that hangs. */
    private static final int TIMEOUTS_PER_CHECK = 6;

    private static final List<Check> ALL = List.of(
            new Check("RC SEND", SendChecks::sizes),
            new Check("RC SEND inline", SendChecks::inline),
            new Check("RC SEND with immediate", SendChecks::immediate),
            new Check("RC SEND gather and scatter", SendChecks::gatherAndScatter),
            new Check("RC SEND before its receive", SendChecks::lateReceive),
            new Check("RC WRITE", OneSidedChecks::write),
            new Check("RC WRITE with immediate", OneSidedChecks::writeWithImmediate),
            new Check("RC READ", OneSidedChecks::read),
            new Check("RC READ scatter", OneSidedChecks::scatteredRead),
            new Check("RC atomics", OneSidedChecks::atomics, Capability.ATOMICS),
            new Check("wrong key", KeyChecks::wrongKey),
            new Check("key of a closed region", KeyChecks::closedRegion),
            new Check("flush after ERROR", QueueChecks::flush),
            new Check("post after ERROR", QueueChecks::postAfterError),
            new Check("completion events", QueueChecks::completionEvents),
            new Check("region closed before the poll", QueueChecks::regionClosedBeforePoll),
            new Check("UC SEND and WRITE", SendChecks::unreliableConnection, Capability.UC_QUEUE_PAIRS),
            new Check("UD SEND", SendChecks::datagrams, Capability.UD_QUEUE_PAIRS),
            new Check("shared receive queue", QueueChecks::sharedReceives, Capability.SHARED_RECEIVE_QUEUES),
            new Check("memory window", KeyChecks::window, Capability.MEMORY_WINDOWS),
            new Check("memory window, range", KeyChecks::windowRange, Capability.MEMORY_WINDOWS),
            new Check("memory window, local invalidate", KeyChecks::localInvalidate, Capability.MEMORY_WINDOWS),
            new Check("memory window, SEND with invalidate", KeyChecks::remoteInvalidate, Capability.MEMORY_WINDOWS));

    private ConformanceChecks() {}

    /** The steps of a check. They throw if the device misbehaves, and otherwise return what they have shown. */
    @FunctionalInterface
    interface Steps {
        String run(Loopback loopback) throws InterruptedException;
    }

    record Check(String name, Steps steps, Set<Capability> needs) {
        Check(String name, Steps steps, Capability... needs) {
            this(name, steps, Set.of(needs));
        }
    }

    /** Gives each result to {@code onResult} as soon as it is known. */
    public static void run(DeviceSetup setup, Consumer<CheckResult> onResult) throws InterruptedException {
        for (Check check : ALL) onResult.accept(run(check, setup));
    }

    static CheckResult run(Check check, DeviceSetup setup) throws InterruptedException {
        var deadline = new PeerTimeout(setup.options().connectTimeout().multipliedBy(TIMEOUTS_PER_CHECK));
        var task = new FutureTask<>(() -> runSteps(check, setup));
        Thread.ofPlatform().daemon().name("verbena-conformance").start(task);
        try {
            return new CheckResult(
                    Severity.OK, check.name(), task.get(deadline.duration().toMillis(), MILLISECONDS));
        } catch (ExecutionException failure) {
            Throwable cause = Objects.requireNonNullElse(failure.getCause(), failure);
            return cause instanceof MissingFeature
                    ? new CheckResult(Severity.LACK, check.name(), String.valueOf(cause.getMessage()))
                    : new CheckResult(Severity.FAIL, check.name(), CommandFailure.describe(cause));
        } catch (TimeoutException _) {
            return new CheckResult(
                    Severity.FAIL,
                    check.name(),
                    "It has not ended after %s. See `dmesg`. %s".formatted(deadline, PeerTimeout.REMEDY));
        } finally {
            task.cancel(true);
        }
    }

    private static String runSteps(Check check, DeviceSetup setup) throws InterruptedException {
        try (Device device = setup.open()) {
            for (Capability needed : check.needs()) {
                if (!device.supports(needed))
                    throw new MissingFeature(needed.name().toLowerCase(Locale.ROOT));
            }
            var loopback = new Loopback(device, setup, check.needs());
            String shown = check.steps().run(loopback);
            loopback.compareMemory();
            loopback.requester.expectNothing();
            loopback.responder.expectNothing();
            return shown;
        }
    }
}
