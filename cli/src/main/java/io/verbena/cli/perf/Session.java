package io.verbena.cli.perf;

import io.verbena.base.RdmaException;
import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.DeviceChoice;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One end's devices, opened for a peer, on a pinned thread. */
final class Session implements AutoCloseable {
    private final Conversation peer;
    private final boolean leads;
    private final PrintWriter messages;
    private final Set<String> pathsTold = new HashSet<>();
    private @Nullable Device device;
    private @Nullable LocalPath path;
    private @Nullable Context context;

    /** Opens what the layers need before it pins, because a device's thread would inherit the pin. */
    Session(Setup setup, Set<Plan.Layer> layers, Conversation peer, boolean leads, PrintWriter messages)
            throws IOException {
        this.peer = peer;
        this.leads = leads;
        this.messages = messages;
        try {
            if (layers.stream().anyMatch(Plan.Layer::isVerbs)) openDevice(setup);
            if (!layers.stream().allMatch(Plan.Layer::isVerbs)) context = Context.open(setup.contextFor(peer.socket));
        } catch (RuntimeException failure) {
            close();
            throw failure;
        }
        Pinning.pin(leads);
    }

    private void openDevice(Setup setup) throws IOException {
        DeviceChoice choice = DeviceChoice.forPeer(setup.device(), peer.socket);
        device = Device.open(choice.name(), peer.socket.getLocalAddress());
        path = setup.path().choose(device, peer.socket);
        tell(ChosenPath.of(device.name(), choice.reason().stream().toList()));
    }

    private void tell(ChosenPath chosen) {
        if (pathsTold.add(chosen.device())) messages.println("path: " + chosen);
        messages.flush();
    }

    Exercise open(Plan plan) {
        if (plan.test().layer().isVerbs()) {
            return VerbsLink.open(plan, Objects.requireNonNull(device), Objects.requireNonNull(path), peer, leads);
        }
        try {
            return openTransport(plan, Objects.requireNonNull(context));
        } catch (RdmaException failure) {
            String message = "Cannot set up %s with the peer. %s".formatted(plan.test(), failure.getMessage());
            // A timeout seldom knows its cause. The follower tells how its own setting up has ended.
            if (leads && failure.kind() == RdmaException.Kind.TIMED_OUT)
                message += peer.awaitFailure()
                        .map(theirs -> " " + theirs.getMessage())
                        .orElse("");
            throw new CommandFailure(message, failure);
        }
    }

    private Exercise openTransport(Plan plan, Context shared) {
        TransportExercise exercise = switch (plan.test().layer()) {
            case MSG -> new MessageExercise(plan, shared, peer, leads);
            case MULTIRAIL -> new MultirailExercise(plan, shared, peer, leads);
            case STREAM -> new StreamExercise(plan, shared, peer, leads);
            default -> new MemoryExercise(plan, shared, peer, leads);
        };
        tell(exercise.path());
        return exercise;
    }

    @Override
    public void close() {
        if (device != null) device.close();
        if (context != null) context.close();
    }
}
