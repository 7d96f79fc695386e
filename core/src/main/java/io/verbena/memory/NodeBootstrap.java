package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** Creates a {@link MemoryNode}: claims the id, negotiates the device and registers the region, under one deadline. */
final class NodeBootstrap implements DeviceNegotiation.Listener {
    /** Stands for the id of a dynamic client, which the control plane chooses. */
    static final int ANY_ID = -1;

    private final Context context;
    private final Deployment deployment;
    private final int id;

    /** Names the node in messages. */
    private final String label;

    private final NodeOptions options;
    private final DeviceCandidates candidates;
    private final BackgroundLoop background;
    private final Duration timeout;
    private final EventLoop.Timer deadline;
    private final ContextState.CloseHook closeHook;
    private final Promise<MemoryNode> result;
    private final CompletableFuture<ControlPlane.Claim> claiming;
    private final long startedAt;
    private @Nullable Membership membership;
    private @Nullable DeviceNegotiation negotiation;

    /** Once this is set, the background loop and the claim belong to the node. */
    private boolean hasJoined;

    NodeBootstrap(Context context, Deployment deployment, int id, ControlPlane plane, NodeOptions options) {
        ContextState contextState = InternalAccess.contextState(context);
        this.label = id == ANY_ID ? "A client" : "Node " + id;
        this.context = context;
        this.deployment = deployment;
        this.id = id;
        this.options = options;
        this.candidates = new DeviceCandidates(context, options);
        this.background = new BackgroundLoop(contextState.platform, id == ANY_ID ? "client" : "node-" + id);
        this.result = background.newPromiseOwner().newPromise();
        this.timeout = options.joinTimeout().orElse(context.options().connectTimeout());
        this.deadline = background.loop.newTimer(this::onDeadline);
        this.startedAt = contextState.platform.nanoTime();
        contextState.checkOpen();
        // The first call runs the user's watchers of counters, which the node's own thread must not do.
        NodeCounters.announce(contextState);
        this.claiming = id == ANY_ID
                ? plane.claimAny(deployment.servers(), deployment.maxClients(), timeout)
                : plane.claim(id, timeout);
        this.closeHook = contextState.adopt(() -> background.stop(
                () -> release(new RdmaException(RdmaException.Kind.DISCONNECTED, "The context has closed."))));
    }

    Promise<MemoryNode> begin() {
        background.onFailure(failure -> onFailed(new RdmaException(
                RdmaException.Kind.FAILED,
                "%s cannot join: %s. Remove that cause, and join again.".formatted(label, failure),
                failure)));
        background.start();
        var _ = claiming.whenComplete((claim, failure) -> background.execute(() -> {
            if (failure == null) onClaimed(claim);
            else onClaimFailed(causeOf(failure));
        }));
        result.whenDone(() -> {
            RuntimeException givenUp = result.failure();
            if (givenUp != null) onFailed(givenUp);
        });
        return result;
    }

    /** Returns the failure that a stage of a future was given, without its wrapping. */
    static RuntimeException causeOf(Throwable failure) {
        Throwable cause =
                failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
        return cause instanceof RuntimeException unchecked
                ? unchecked
                : new RdmaException(RdmaException.Kind.FAILED, String.valueOf(cause), cause);
    }

    private void onClaimFailed(RuntimeException failure) {
        if (id == ANY_ID && failure instanceof RdmaException known && known.kind() == RdmaException.Kind.EXHAUSTED) {
            String message =
                    "The deployment %s takes no more clients. %s Close one, or raise dynamicClients on every node."
                            .formatted(deployment.id(), known.getMessage());
            onFailed(new RdmaException(known.kind(), message, known));
        } else {
            onFailed(failure);
        }
    }

    private void onClaimed(ControlPlane.Claim claim) {
        if (deployment.hasDynamicClients() && !claim.canWatch()) {
            onFailed(LaneAcceptor.cannotWatch());
            return;
        }
        membership = new Membership(
                deployment,
                id == ANY_ID ? claim.node() : id,
                claim,
                background,
                context.options().secret().map(RecordCipher::new).orElse(null));
        negotiation = new DeviceNegotiation(context, membership, candidates, this);
        deadline.start(timeout.toNanos() - (background.loop.now() - startedAt));
        var _ = claim.lost().thenAccept(cause -> background.execute(() -> onFailed(cause)));
        negotiation.begin();
    }

    private void onDeadline() {
        DeviceNegotiation running = Objects.requireNonNull(negotiation);
        onFailed(new RdmaException(
                running.hasSeenStaleNodes() ? RdmaException.Kind.REFUSED : RdmaException.Kind.TIMED_OUT,
                "%s cannot join %s within %s. %s"
                        .formatted(
                                label, deployment.id(), OptionChecks.time(timeout), running.describeMissingNodes())));
    }

    @Override
    public void onDeviceChosen(DeviceCandidates.Choice choice, InetAddress local, List<String> passedOver) {
        deadline.stop();
        var resources = new NodeResources(context, Objects.requireNonNull(membership), options, choice, local);
        MemoryNode node;
        try {
            node = new MemoryNode(resources, ChosenPath.of(choice.adapter().toString(), passedOver));
        } catch (RuntimeException | Error failure) {
            resources.close();
            throw failure;
        }
        resources.contextState.adapters.unusedNics.onPathChosen(choice.adapter().toString(), passedOver);
        hasJoined = true;
        closeHook.leave();
        if (!result.succeed(node)) background.platform.runCallback(node::close);
    }

    @Override
    public void onFailed(RuntimeException failure) {
        if (hasJoined) return;
        background.stop(() -> {
            if (!result.isDone()) FlightRecorderEvents.failed("memory", deployment.id(), failure);
            release(failure);
        });
    }

    private void release(RuntimeException failure) {
        try {
            deadline.stop();
            claiming.cancel(false);
            if (negotiation != null) negotiation.close();
        } finally {
            var _ = claiming.thenAccept(ControlPlane.Claim::close);
            closeHook.leave();
            result.fail(failure);
        }
    }
}
