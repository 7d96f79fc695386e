package io.verbena.cli.inspect;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.cli.inspect.Finding.Grade;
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

/** Checks the host, and then each device with a real transfer. */
@Command(
        name = "doctor",
        description = "Finds what is misconfigured, and says how to mend it. Exits with 1 if a device does not work.")
public final class DoctorCommand implements Callable<Integer> {
    private static final int TRIAL_BYTES = 64 << 10;
    private static final Duration TRIAL_TIME = Duration.ofSeconds(10);

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    public Integer call() throws InterruptedException {
        List<Finding> findings = new ArrayList<>(HostChecks.run());
        for (String name : Device.names()) findings.add(tryOut(name));
        findings.forEach(spec.commandLine().getOut()::println);
        return findings.stream().anyMatch(finding -> finding.grade() == Grade.FAIL) ? ExitCode.SOFTWARE : ExitCode.OK;
    }

    private static Finding tryOut(String name) throws InterruptedException {
        try (Device device = Device.open(name)) {
            transfer(device);
            return new Finding(
                    Grade.OK,
                    name,
                    "wrote and read back %s on %s".formatted(ByteSizes.format(TRIAL_BYTES), device.defaultPath()));
        } catch (RdmaException | CommandFailure | IllegalArgumentException failure) {
            return new Finding(Grade.FAIL, name, String.valueOf(failure.getMessage()));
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
        Region local = domain.allocate(2 * TRIAL_BYTES, Access.LOCAL_WRITE);
        RemoteRegion remote = domain.allocate(TRIAL_BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE, Access.REMOTE_READ)
                .remote();
        MemorySegment written = local.segment().asSlice(0, TRIAL_BYTES);
        for (long at = 0; at < TRIAL_BYTES; at += Long.BYTES) written.set(JAVA_LONG, at, ~at);

        requester.tryWrite(1, local, 0, TRIAL_BYTES, remote, 0, SendFlags.UNSIGNALED);
        requester.tryRead(2, local, TRIAL_BYTES, TRIAL_BYTES, remote, 0);

        if (completions.await(Completion::checkSuccess, 1, TRIAL_TIME) == 0) {
            throw new CommandFailure("A transfer to itself did not finish. See `dmesg` and `rdma link`.");
        }
        if (written.mismatch(local.segment().asSlice(TRIAL_BYTES)) != -1) {
            throw new CommandFailure("A transfer to itself came back changed. Do not use this device; see `dmesg`.");
        }
    }
}
