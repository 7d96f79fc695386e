package io.verbena.memory;

import io.verbena.base.Poller;
import io.verbena.site.World;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** A lane's graceful close. */
final class Closing {
    private static final long LOOK_NANOS = 100_000;

    private final Works works;
    private final World world;
    private long movedAt;
    private boolean isDone;

    private Closing(Works works) {
        this.works = works;
        this.world = works.home.site.world;
        this.movedAt = world.nanoTime();
    }

    /** Returns false if it was closed already. One thread at a time. */
    static boolean run(Works works) {
        if (works.isClosed) return false;
        new Closing(works).run();
        return true;
    }

    private void run() {
        List<LaneConnection> working = new ArrayList<>();
        works.locked(() -> works.links.stream()
                .filter(link -> link.isUp)
                .forEach(link -> working.add(Objects.requireNonNull(link.connection))));
        try (Poller poller = world.pollers().get()) {
            for (works.locked(this::step); !isDone; works.locked(this::step)) poller.awaitNanos(LOOK_NANOS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        } finally {
            works.locked(() -> {
                works.isClosing = true;
                warnOf(working.stream()
                        .filter(LaneConnection::hasUnconfirmed)
                        .map(connection -> connection.link.node)
                        .toList());
                works.close();
            });
        }
    }

    private void step() {
        works.hasMoved = false;
        boolean isQuiet = works.windDown();
        if (works.hasMoved) movedAt = world.nanoTime();
        isDone = isQuiet
                || world.nanoTime() - movedAt
                        > works.home.context.options().peerTimeout().toNanos();
    }

    private void warnOf(List<Integer> nodes) {
        if (nodes.isEmpty()) return;
        System.getLogger(Lane.class.getName())
                .log(
                        Level.WARNING,
                        "Lane %d closed with operations that the nodes %s did not confirm. Await a signalled one before closing."
                                .formatted(works.number, nodes));
    }
}
