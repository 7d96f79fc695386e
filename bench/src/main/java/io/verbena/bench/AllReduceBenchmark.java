package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * Measures a ring all-reduce of 16 MiB of floats among four unpinned processes. The argument is {@code msg} or
 * {@code tcp}. The {@link CommandLoop}'s command is {@code SECONDS}. Its answer is the median time from the start of a
 * step until the last rank has its result. Every rank fills its vector before a step, and checks all of it afterwards.
 */
public final class AllReduceBenchmark {
    private static final int RANKS = 4;
    private static final int FLOATS = 4 << 20;
    private static final int MIN_STEPS = 3;

    // A step has too few exchanges to get their code compiled in any reasonable time, so many small ones come first.
    private static final int WARM_UP_STEPS = 500;
    private static final int WARM_UP_CHUNK_BYTES = 32 << 10;

    /** The values repeat with a prime period, so that a chunk in the wrong place fails the check. */
    private static final int PERIOD = 101;

    private final int rank;
    private final RingExchange ring;
    private final MemorySegment vector;
    private int step;

    private AllReduceBenchmark(String transport, int rank) throws IOException {
        this.rank = rank;
        long bytes = (long) FLOATS * Float.BYTES;
        ring = switch (transport) {
            case "msg" -> new RingExchange.OnMessaging(bytes, bytes / RANKS);
            case "tcp" -> new RingExchange.OnTcp(bytes, bytes / RANKS);
            default -> throw new IllegalArgumentException("The transport is msg or tcp, not " + transport + ".");
        };
        vector = ring.vector();
    }

    public static void main(String[] arguments) throws Exception {
        if (ControlChannel.isFollower()) {
            ControlChannel leader = ControlChannel.toLeader();
            new AllReduceBenchmark(arguments[0], Integer.parseInt(arguments[1])).follow(leader);
            return;
        }
        CommandLoop.serve(() -> {
            var first = new AllReduceBenchmark(arguments[0], 0);
            List<ControlChannel> followers = new ArrayList<>();
            for (int rank = 1; rank < RANKS; rank++)
                followers.add(ControlChannel.startFollower(AllReduceBenchmark.class, arguments[0], "" + rank));
            String next = first.ring.address();
            for (ControlChannel follower : followers.reversed()) {
                follower.send(next);
                next = follower.receive();
            }
            first.ring.connect(next);
            first.warmUp();
            return (_, seconds) -> first.lead(followers, seconds);
        });
    }

    private double lead(List<ControlChannel> followers, double seconds) throws Exception {
        List<Double> micros = new ArrayList<>();
        for (double total = 0; micros.size() < MIN_STEPS || total < seconds * 1e6; total += micros.getLast()) {
            runOnAll(followers, "fill");
            micros.add(runOnAll(followers, "reduce") / 1000.0);
            runOnAll(followers, "check");
        }
        return Median.of(micros);
    }

    /** Returns the nanoseconds until the last rank has finished. All processes share one monotonic clock. */
    private long runOnAll(List<ControlChannel> followers, String phase) throws Exception {
        long start = System.nanoTime();
        for (ControlChannel follower : followers) follower.send(phase);
        run(phase);
        long nanos = System.nanoTime() - start;
        for (ControlChannel follower : followers) nanos = Math.max(nanos, Long.parseLong(follower.receive()) - start);
        return nanos;
    }

    private void follow(ControlChannel leader) throws Exception {
        leader.send(ring.address());
        ring.connect(leader.receive());
        warmUp();
        while (true) {
            run(leader.receive());
            leader.send(System.nanoTime());
        }
    }

    private void warmUp() throws Exception {
        long chunkBytes = ring.chunkBytes;
        ring.chunkBytes = WARM_UP_CHUNK_BYTES;
        for (int i = 0; i < WARM_UP_STEPS; i++) reduce();
        ring.chunkBytes = chunkBytes;
    }

    private void run(String phase) throws Exception {
        switch (phase) {
            case "fill" -> fill();
            case "reduce" -> reduce();
            default -> check();
        }
    }

    private void fill() {
        step++;
        for (int i = 0; i < FLOATS; i++) vector.setAtIndex(JAVA_FLOAT, i, (float) (rank + (step + i) % PERIOD));
    }

    /**
     * The first half of the exchanges leaves each rank with one chunk's sum, and the second half passes the sums on.
     */
    private void reduce() throws Exception {
        for (int exchange = 0; exchange < 2 * (RANKS - 1); exchange++) {
            ring.exchange(
                    Math.floorMod(rank - exchange, RANKS),
                    Math.floorMod(rank - exchange - 1, RANKS),
                    /* isAdded= */ exchange < RANKS - 1);
        }
    }

    private void check() {
        for (int i = 0; i < FLOATS; i++) {
            int sum = RANKS * (RANKS - 1) / 2 + RANKS * ((step + i) % PERIOD);
            if (vector.getAtIndex(JAVA_FLOAT, i) != sum)
                throw new IllegalStateException("Rank " + rank + " has a wrong sum at index " + i + ".");
        }
    }
}
