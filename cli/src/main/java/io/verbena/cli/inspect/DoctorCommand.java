package io.verbena.cli.inspect;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.RdmaException;
import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.CheckResult.Severity;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.SecretFlag;
import io.verbena.cli.support.TcpSetup;
import io.verbena.internal.util.ByteSizes;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code verbena doctor}: checks the host and tests each device with a real transfer, or tries every path to another host. */
@Command(
        name = "doctor",
        description =
                "Finds what is misconfigured, here or between two hosts, and says how to mend it. Exits with 1 if a device or a path does not work.")
public final class DoctorCommand implements Callable<Integer> {
    private static final int TEST_BYTES = 64 << 10;
    private static final Duration TEST_TIMEOUT = Duration.ofSeconds(10);
    private static final Logger DEVICE_LOG = Logger.getLogger(Device.class.getName());

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            converter = HostPort.ToConnectTo.class,
            description = "Try every path to a doctor that listens there. Default: check this host.")
    @Nullable
    HostPort target;

    @Option(
            names = "--listen",
            paramLabel = "[HOST:]PORT",
            converter = HostPort.ToListenOn.class,
            description = "Be the peer of one doctor on another host.")
    @Nullable
    HostPort listen;

    @Mixin
    SecretFlag secret = new SecretFlag();

    @Mixin
    FullCheckFlags full = new FullCheckFlags();

    private boolean hasFailed;

    @Override
    public Integer call() throws InterruptedException {
        if (target != null && listen != null)
            throw new ParameterException(spec.commandLine(), "Give HOST:PORT or --listen, not both.");
        full.check(spec.commandLine());
        ContextOptions options = secret.options().build();
        if (full.isOn) {
            checkInFull(options);
        } else if (target != null || listen != null) {
            checkPaths(options);
        } else {
            HostChecks.run().forEach(this::print);
            for (String name : Device.names()) print(checkDevice(name, options));
        }
        return hasFailed ? ExitCode.SOFTWARE : ExitCode.OK;
    }

    private void checkInFull(ContextOptions given) throws InterruptedException {
        // The host checks must come before the first native call, which listing the devices makes.
        List<CheckResult> hostChecks = HostChecks.run();
        // Each check opens the device anew, and a NIC would log its path every time. The report has the path once.
        DEVICE_LOG.setLevel(Level.WARNING);
        String device = full.device(spec.commandLine(), given);
        ContextOptions options = given.toBuilder().device(device).build();
        try (var report =
                DoctorReport.create(full.report, device, spec.commandLine().getOut())) {
            spec.commandLine().getErr().println("writing the report to " + report.path());
            spec.commandLine().getErr().flush();
            var check = new FullCheck(options, hostChecks, full.seconds(), report);
            try {
                if (target == null && listen == null) check.runAlone();
                else check.runWithPeer(listen == null, conversation -> converse(options, conversation));
            } catch (RuntimeException failure) {
                report.add(new CheckResult(Severity.FAIL, "doctor", CommandFailure.describe(failure)));
            }
            hasFailed = !report.finish();
        }
    }

    private void print(CheckResult result) {
        hasFailed |= result.severity() == Severity.FAIL;
        spec.commandLine().getOut().println(result);
        spec.commandLine().getOut().flush();
    }

    private void checkPaths(ContextOptions options) throws InterruptedException {
        converse(options, connection -> {
            if (listen == null) new PathChecks(connection, options).run(this::print);
            else new DoctorListener(connection, options).serve().forEach(this::print);
        });
    }

    private void converse(ContextOptions options, DoctorConnection.Conversation conversation)
            throws InterruptedException {
        // The caller is silent while it waits for a path that does not answer.
        Duration timeout = options.connectTimeout().plusSeconds(10);
        try (Context context = Context.open(options.toBuilder().device("tcp").build());
                BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context);
                StreamChannel stream = open(endpoint)) {
            conversation.run(new DoctorConnection(context, stream, timeout, full.isOn));
        } catch (IOException failure) {
            throw DoctorConnection.broken(failure);
        }
    }

    private StreamChannel open(BlockingStreamEndpoint endpoint) {
        try {
            if (target != null) return endpoint.connect(target.host(), target.port());
            try (ServerStreamChannel listener = endpoint.listen(TcpSetup.toListenOn(Objects.requireNonNull(listen)))) {
                spec.commandLine().getErr().println("listening on " + HostPort.of(listener.address()));
                spec.commandLine().getErr().flush();
                StreamChannel caller = listener.accept();
                // A client that does not speak Verbena's handshake is a port scan or a health check.
                for (; !caller.isPeerVerbena(); caller = listener.accept()) caller.abort();
                return caller;
            }
        } catch (IOException failure) {
            throw new CommandFailure(String.valueOf(failure.getMessage()), failure);
        }
    }

    private static CheckResult checkDevice(String name, ContextOptions options) throws InterruptedException {
        DeviceSetup setup = DeviceSetup.onThisHost(name, options);
        try (Device device = setup.open()) {
            LocalPath path = device.choosePath(setup.pathOptions());
            transfer(device, setup.queuePairOptions(device, path));
            return new CheckResult(
                    Severity.OK, name, "wrote and read back %s on %s".formatted(ByteSizes.format(TEST_BYTES), path));
        } catch (RdmaException | CommandFailure | IllegalArgumentException failure) {
            return new CheckResult(Severity.FAIL, name, String.valueOf(failure.getMessage()));
        }
    }

    private static void transfer(Device device, QueuePairOptions.Builder defaults) throws InterruptedException {
        ProtectionDomain domain = device.newDomain();
        CompletionQueue completions = device.newCompletionQueue(4);
        QueuePairOptions options = defaults.sendDepth(2).receiveDepth(1).build();
        RcQueuePair requester = domain.newRcQueuePair(completions, options);
        RcQueuePair responder = domain.newRcQueuePair(completions, options);
        connect(device, requester, responder);
        // On iWARP the target of a READ needs the right to be written remotely too.
        Region local = domain.allocate(2 * TEST_BYTES, Access.LOCAL_WRITE, Access.REMOTE_WRITE);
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

    private static void connect(Device device, RcQueuePair caller, RcQueuePair callee) throws InterruptedException {
        if (device.supports(Capability.CONNECT_BY_ADDRESS)) {
            caller.connect(callee.address());
            callee.connect(caller.address());
            return;
        }
        ConnectionManager manager = device.newConnectionManager();
        ConnectionListener listener =
                manager.listen(new InetSocketAddress(callee.path().gid().gid().toInetAddress(), 0));
        Connection call = manager.connect(caller, listener.address());
        Connection request = listener.await(TEST_TIMEOUT);
        if (request != null) request.accept(callee);
        call.awaitEstablished();
    }
}
