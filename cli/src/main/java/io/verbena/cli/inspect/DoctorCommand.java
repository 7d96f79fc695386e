package io.verbena.cli.inspect;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.cli.inspect.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.internal.util.ByteSizes;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** {@code verbena doctor}: checks the host, and then tests each device with a real transfer. */
@Command(
        name = "doctor",
        description = "Finds what is misconfigured, and says how to mend it. Exits with 1 if a device does not work.")
public final class DoctorCommand implements Callable<Integer> {
    private static final int TEST_BYTES = 64 << 10;
    private static final Duration TEST_TIMEOUT = Duration.ofSeconds(10);

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    public Integer call() throws InterruptedException {
        List<CheckResult> results = new ArrayList<>(HostChecks.run());
        for (String name : Device.names()) results.add(checkDevice(name));
        results.forEach(spec.commandLine().getOut()::println);
        return results.stream().anyMatch(result -> result.severity() == Severity.FAIL)
                ? ExitCode.SOFTWARE
                : ExitCode.OK;
    }

    private static CheckResult checkDevice(String name) throws InterruptedException {
        try (Device device = Device.open(name)) {
            transfer(device);
            return new CheckResult(
                    Severity.OK,
                    name,
                    "wrote and read back %s on %s".formatted(ByteSizes.format(TEST_BYTES), device.defaultPath()));
        } catch (RdmaException | CommandFailure | IllegalArgumentException failure) {
            return new CheckResult(Severity.FAIL, name, String.valueOf(failure.getMessage()));
        }
    }

    private static void transfer(Device device) throws InterruptedException {
        ProtectionDomain domain = device.newDomain();
        CompletionQueue completions = device.newCompletionQueue(4);
        QueuePairOptions options =
                QueuePairOptions.builder().sendDepth(2).receiveDepth(1).build();
        RcQueuePair requester = domain.newRcQueuePair(completions, options);
        RcQueuePair responder = domain.newRcQueuePair(completions, options);
        requester.connect(responder.address());
        responder.connect(requester.address());
        Region local = domain.allocate(2 * TEST_BYTES, Access.LOCAL_WRITE);
        RemoteRegion remote = domain.allocate(TEST_BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ)
                .remote();
        MemorySegment written = local.segment().asSlice(0, TEST_BYTES);
        for (long at = 0; at < TEST_BYTES; at += Long.BYTES) written.set(JAVA_LONG, at, ~at);

        requester.tryWrite(1, local, 0, TEST_BYTES, remote, 0, SendFlags.UNSIGNALED);
        requester.tryRead(2, local, TEST_BYTES, TEST_BYTES, remote, 0);

        if (completions.await(Completion::checkSuccess, 1, TEST_TIMEOUT) == 0) {
            throw new CommandFailure("A transfer to itself did not finish. See `dmesg` and `rdma link`.");
        }
        if (written.mismatch(local.segment().asSlice(TEST_BYTES)) != -1) {
            throw new CommandFailure("A transfer to itself came back changed. Do not use this device; see `dmesg`.");
        }
    }
}
