package io.verbena.cli.perf;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.QueuePairOptions;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Opens the device and the context that one end needs, pins the thread, and creates a workload for each test. */
final class WorkloadFactory implements AutoCloseable {
    private final ControlConnection peer;
    private final boolean isClient;
    private final PrintWriter messages;
    private final Set<String> printedPaths = new HashSet<>();
    private @Nullable Device device;
    private @Nullable QueuePairOptions queuePairOptions;
    private @Nullable Context context;

    /** Opens everything before pinning, because a device's service thread would inherit the pinning. */
    WorkloadFactory(
            PerfSettings settings,
            Set<TestPlan.Layer> layers,
            ControlConnection peer,
            boolean isClient,
            PrintWriter messages)
            throws IOException {
        this.peer = peer;
        this.isClient = isClient;
        this.messages = messages;
        try {
            if (layers.stream().anyMatch(TestPlan.Layer::isVerbs)) openDevice(settings);
            if (!layers.stream().allMatch(TestPlan.Layer::isVerbs))
                context = Context.open(settings.contextFor(peer.socket));
        } catch (RuntimeException failure) {
            close();
            throw failure;
        }
        CorePinning.pin(isClient);
    }

    private void openDevice(PerfSettings settings) throws IOException {
        DeviceChoice choice = DeviceChoice.forPeer(settings.device(), peer.socket);
        InetAddress local = settings.localAddressFor(peer.socket);
        device = Device.open(choice.name(), local);
        var setup = new DeviceSetup(choice.name(), local, settings.options());
        LocalPath path = device.choosePath(settings.path().applyTo(setup.pathOptions(), local));
        queuePairOptions = setup.queuePairOptions(device, path).build();
        printPath(ChosenPath.of(device.name(), choice.reason().stream().toList()));
    }

    private void printPath(ChosenPath chosen) {
        if (printedPaths.add(chosen.device())) messages.println("path: " + chosen);
        messages.flush();
    }

    Workload open(TestPlan plan) {
        if (plan.test().layer().isVerbs()) {
            return VerbsWorkload.open(
                    plan, Objects.requireNonNull(device), Objects.requireNonNull(queuePairOptions), peer, isClient);
        }
        try {
            return openTransport(plan, Objects.requireNonNull(context));
        } catch (RdmaException failure) {
            String message = "Cannot set up %s with the peer. %s".formatted(plan.test(), failure.getMessage());
            // A timeout seldom shows its cause, so add the failure that the server reports.
            if (isClient && failure.kind() == RdmaException.Kind.TIMED_OUT)
                message += peer.awaitFailure()
                        .map(theirs -> " " + theirs.getMessage())
                        .orElse("");
            throw new CommandFailure(message, failure);
        }
    }

    private Workload openTransport(TestPlan plan, Context shared) {
        TransportWorkload workload = switch (plan.test().layer()) {
            case MSG -> new MessagingWorkload(plan, shared, peer, isClient);
            case MULTIRAIL -> new MultirailWorkload(plan, shared, peer, isClient);
            case STREAM -> new StreamWorkload(plan, shared, peer, isClient);
            default -> new RemoteMemoryWorkload(plan, shared, peer, isClient);
        };
        printPath(workload.path());
        return workload;
    }

    @Override
    public void close() {
        if (device != null) device.close();
        if (context != null) context.close();
    }
}
