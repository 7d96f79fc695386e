package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Makes a lane's queue pairs, in sizes that the device takes, and keeps their {@link LivenessProbe}s where the device needs
 * those. Used under the lane's lock.
 */
final class LaneQueuePairs {
    private final NodeResources resources;
    private final CompletionQueue completions;
    private final Region scratch;
    private final int pairsNeeded;

    /** The probes have a completion queue of their own, so that the lane's poll need not tell them apart. */
    private final @Nullable CompletionQueue probeCompletions;

    private final Map<Integer, LivenessProbe> probesByNumber = new HashMap<>();
    private QueuePairOptions options;

    LaneQueuePairs(
            NodeResources resources,
            CompletionQueue completions,
            Region scratch,
            QueuePairOptions options,
            int nodes,
            int pairsInUse) {
        boolean hasProbes = LivenessProbe.isNeededOn(resources.adapter);
        this.resources = resources;
        this.completions = completions;
        this.scratch = scratch;
        this.options = options;
        this.pairsNeeded = (pairsInUse + nodes) * (hasProbes ? 2 : 1);
        // A closed probe's completion may still be in the queue when its successor's comes.
        this.probeCompletions = hasProbes ? resources.adapter.device.newCompletionQueue(2 * nodes) : null;
    }

    /** A NIC may not reach its limits of pieces and of depth at once. Fewer of either only mean more requests in turn. */
    RcQueuePair newPair() {
        while (true) {
            try {
                return create(
                        completions,
                        options.toBuilder().path(resources.path.get()).build());
            } catch (RdmaException failure) {
                if (failure.kind() != RdmaException.Kind.UNSUPPORTED || options.sendDepth() == 1) throw failure;
                options = options.sendPieces() > 1
                        ? options.toBuilder()
                                .sendPieces(options.sendPieces() / 2)
                                .build()
                        : options.toBuilder().sendDepth(options.sendDepth() / 2).build();
            }
        }
    }

    /** Returns null on a device that needs none. */
    @Nullable
    LivenessProbe newProbe(RcQueuePair beside) {
        if (probeCompletions == null) return null;
        pollProbes();
        var probe = new LivenessProbe(
                create(probeCompletions, LivenessProbe.optionsBeside(beside.options())),
                scratch,
                resources.contextState.peerTimeout);
        probesByNumber.put(probe.pair.number(), probe);
        return probe;
    }

    private RcQueuePair create(CompletionQueue queue, QueuePairOptions sizes) {
        try {
            return resources.adapter.pin(() -> resources.domain.newRcQueuePair(queue, sizes));
        } catch (RdmaException failure) {
            if (failure.kind() != RdmaException.Kind.EXHAUSTED) throw failure;
            throw new RdmaException(
                    failure.kind(),
                    ("Node %d needs %d queue pairs, %s for each lane and each node that it reaches, and one more for each that is being rebuilt. "
                                    + "Open fewer lanes, or narrow them with Deployment.Builder.connect or LaneOptions.nodes. %s")
                            .formatted(
                                    resources.membership.id(),
                                    pairsNeeded,
                                    probeCompletions == null ? "one" : "two",
                                    failure.getMessage()),
                    failure);
        }
    }

    void pollProbes() {
        if (probeCompletions == null) return;
        probeCompletions.poll(
                completion -> Objects.requireNonNull(probesByNumber.get(completion.queuePairNumber()))
                        .onCompletion(completion),
                probeCompletions.capacity());
    }

    void close(LivenessProbe probe) {
        probesByNumber.remove(probe.pair.number());
        probe.pair.close();
    }

    /** Call this after the probes have been closed. */
    void close() {
        if (probeCompletions != null) probeCompletions.close();
    }
}
