package io.verbena.memory;

import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.Platform;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A lane's close. It lets the operations finish, stops the queue pairs, and waits for the device to flush them. Every
 * operation and every immediate then has its event, and the device uses no buffer any more. One thread at a time.
 */
final class LaneCloser {
    private static final long LOOK_NANOS = 100_000;

    /** How many immediates nobody had polled when the lane closed. */
    long unpolledImmediates;

    private final LaneState works;
    private final LaneEventQueue taken;
    private final Platform platform;
    private final BooleanSupplier isAborting;
    private final List<LaneConnection> working = new ArrayList<>();
    private List<Integer> unconfirmed = List.of();
    private long progress;
    private long movedAt;
    private boolean isDone;
    private boolean isInterrupted;

    LaneCloser(LaneState works, LaneEventQueue taken, BooleanSupplier isAborting) {
        this.works = works;
        this.taken = taken;
        this.platform = works.home.contextState.platform;
        this.isAborting = isAborting;
        this.movedAt = platform.nanoTime();
    }

    void run() {
        works.locked(() -> {
            works.isClosing = true;
            works.links.stream()
                    .filter(link -> link.isUp)
                    .forEach(link -> working.add(Objects.requireNonNull(link.connection)));
        });
        try (Poller poller = platform.pollers().get()) {
            for (works.locked(this::drain); !isDone; works.locked(this::drain)) pause(poller);
            works.locked(works::stop);
            for (works.locked(this::flush); !isDone; works.locked(this::flush)) pause(poller);
        } finally {
            works.locked(this::finish);
            if (isInterrupted) Thread.currentThread().interrupt();
        }
    }

    private void pause(Poller poller) {
        try {
            poller.awaitNanos(LOOK_NANOS);
        } catch (InterruptedException _) {
            isInterrupted = true;
        }
    }

    private void drain() {
        isDone = isInterrupted || isAborting.getAsBoolean() || works.windDown() || hasStalled();
    }

    private boolean hasStalled() {
        long before = progress;
        progress = working.stream().mapToLong(LaneConnection::progress).sum();
        if (progress != before) movedAt = platform.nanoTime();
        return platform.nanoTime() - movedAt
                > works.home.context.options().peerTimeout().toNanos();
    }

    private void flush() {
        isDone = true;
        for (RemoteNodeState link : works.links) isDone &= link.finishDraining();
    }

    private void finish() {
        works.close();
        unpolledImmediates = taken.immediates() + works.pending.immediates();
        unconfirmed = IntStream.concat(taken.failedNodes(), works.pending.failedNodes())
                .distinct()
                .sorted()
                .boxed()
                .toList();
    }

    /** Tells of the operations that have failed and that no poll has reported, if there are any. */
    @Nullable
    RdmaException loss() {
        if (unconfirmed.isEmpty()) return null;
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED,
                "Lane %d closed with operations that the nodes %s did not confirm. Check that they run and poll. A poll of the lane tells which operations failed."
                        .formatted(works.number, unconfirmed));
    }
}
