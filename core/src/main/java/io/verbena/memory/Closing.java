package io.verbena.memory;

import io.verbena.base.Poller;
import io.verbena.site.World;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;

/** A lane's graceful close. */
final class Closing {
    private static final long LOOK_NANOS = 100_000;

    private final Works works;
    private final World world;
    private final List<LaneConnection> working = new ArrayList<>();
    private final Set<Integer> unconfirmed = new TreeSet<>();
    private long progress;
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
                working.stream()
                        .filter(LaneConnection::hasUnconfirmed)
                        .forEach(connection -> unconfirmed.add(connection.link.node));
                warn();
                works.close();
            });
        }
    }

    private void step() {
        boolean isQuiet = works.windDown(unconfirmed::add);
        long before = progress;
        progress = working.stream().mapToLong(LaneConnection::progress).sum();
        if (progress != before) movedAt = world.nanoTime();
        isDone = isQuiet
                || world.nanoTime() - movedAt
                        > works.home.context.options().peerTimeout().toNanos();
    }

    private void warn() {
        if (unconfirmed.isEmpty()) return;
        System.getLogger(Lane.class.getName())
                .log(
                        Level.WARNING,
                        "Lane %d closed with operations that the nodes %s did not confirm. Await a signalled one before closing."
                                .formatted(works.number, unconfirmed));
    }
}
