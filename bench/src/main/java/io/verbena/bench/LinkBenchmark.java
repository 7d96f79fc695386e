package io.verbena.bench;

import io.verbena.internal.util.ByteSizes;
import io.verbena.internal.util.ThreadPinning;
import java.io.IOException;
import java.util.List;

/**
 * Measures a {@link Link} between two pinned processes. The argument names the link. The {@link CommandLoop}'s commands
 * are {@code lat SIZE SECONDS}, for half a round trip, and {@code rate SIZE SECONDS}, for a message of a one-way flow.
 */
public final class LinkBenchmark implements CommandLoop.Benchmark {
    /** Short calls let the JIT compiler compile the loops as whole methods, and not only on the stack. */
    private static final int BATCH = 256;

    private static final double LEAD_IN_SHARE = 0.1;
    private static final int MAX_GROWTH = 8;

    /** A program sends more than one size, so every link's code is compiled for these before it is measured. */
    private static final List<Integer> PROFILE_SIZES = List.of(8, 100, 4 << 10, 64 << 10);

    private static final int PROFILE_PASSES = 10;
    private static final double PROFILE_SECONDS = 0.005;

    private final Link link;
    private final ControlChannel control;

    private LinkBenchmark(String[] arguments, ControlChannel control, boolean isLeader) throws IOException {
        this.control = control;
        link = switch (arguments[0]) {
            case "msg" -> new MessagingLink.OfSegments().connect(control, isLeader, 0);
            case "msg-claim" -> new MessagingLink.OfClaims().connect(control, isLeader, 0);
            case "msg-array" -> new MessagingLink.OfArrays().connect(control, isLeader, 0);
            case "msg-perftest" -> new MessagingLink.LikePerftest().connect(control, isLeader, 0);
            case "msg-idle" ->
                new MessagingLink.OfSegments().connect(control, isLeader, Integer.parseInt(arguments[1]));
            case "stream" -> new StreamLink.Copying().connect(control, isLeader);
            case "stream-lease" -> new StreamLink.InPlace().connect(control, isLeader);
            case "aeron" -> new AeronLink.OfBuffers(control, isLeader, arguments[1]);
            case "aeron-array" -> new AeronLink.OfArrays(control, isLeader, arguments[1]);
            case "ring" -> new RingLink(control, isLeader);
            default -> throw new IllegalArgumentException("There is no link named " + arguments[0] + ".");
        };
        // The link's own threads have started by now, and so do not inherit the pinning.
        List<Integer> processors = BenchmarkTimer.twoProcessors();
        ThreadPinning.pinCurrentThread(isLeader ? processors.getFirst() : processors.getLast());
    }

    public static void main(String[] arguments) throws Exception {
        if (ControlChannel.isFollower()) {
            new LinkBenchmark(arguments, ControlChannel.toLeader(), false).follow();
            return;
        }
        CommandLoop.serve(() -> {
            var leader =
                    new LinkBenchmark(arguments, ControlChannel.startFollower(LinkBenchmark.class, arguments), true);
            leader.mixProfile();
            return leader;
        });
    }

    private void mixProfile() throws IOException {
        for (int pass = 0; pass < PROFILE_PASSES; pass++) {
            for (int size : PROFILE_SIZES) {
                nanosPerOperation(true, size, PROFILE_SECONDS);
                nanosPerOperation(false, size, PROFILE_SECONDS);
            }
        }
    }

    @Override
    public double measure(List<String> words, double seconds) throws IOException {
        if (words.size() != 2 || !List.of("lat", "rate").contains(words.getFirst()))
            throw new IllegalArgumentException("A command is (lat | rate) SIZE SECONDS.");
        long size = ByteSizes.parse(words.getLast());
        if (size < Long.BYTES || size > Link.MAX_MESSAGE_BYTES)
            throw new IllegalArgumentException("The size must be from 8 B to 16 MiB.");
        boolean isPingPong = words.getFirst().equals("lat");
        link.setResting(false);
        double nanos = nanosPerOperation(isPingPong, (int) size, seconds);
        link.setResting(true);
        return nanos / (isPingPong ? 2000 : 1000);
    }

    @Override
    public void keepAlive() throws IOException {
        leadRound(true, Long.BYTES, 1);
    }

    /** Growing rounds, which are not counted, fill the caches and find how many operations fit into the time. */
    private double nanosPerOperation(boolean isPingPong, int size, double seconds) throws IOException {
        double leadInNanos = LEAD_IN_SHARE * seconds * 1e9;
        double fastest = Double.MAX_VALUE;
        for (long count = 1; ; ) {
            fastest = Math.min(fastest, (double) leadRound(isPingPong, size, count) / count);
            if (2 * count * fastest >= leadInNanos) break;
            count = Math.min(MAX_GROWTH * count, (long) (leadInNanos / fastest));
        }
        long count = (long) Math.ceil(seconds * 1e9 / fastest);
        return (double) leadRound(isPingPong, size, count) / count;
    }

    /** Returns the nanoseconds until the last message has been read. All processes share one monotonic clock. */
    private long leadRound(boolean isPingPong, int size, long count) throws IOException {
        link.size = size;
        control.send(isPingPong + " " + size + " " + count);
        control.receive();
        long start = System.nanoTime();
        for (long left = count; left > 0; left -= BATCH) {
            if (isPingPong) ping((int) Math.min(left, BATCH));
            else send((int) Math.min(left, BATCH));
        }
        long ownEnd = System.nanoTime();
        long followerEnd = Long.parseLong(control.receivePolling(link::poll));
        control.send("finished");
        control.receive();
        return (isPingPong ? ownEnd : followerEnd) - start;
    }

    private void follow() throws IOException {
        while (true) {
            String[] round = control.receive().split(" ", -1);
            boolean isPingPong = Boolean.parseBoolean(round[0]);
            link.size = Integer.parseInt(round[1]);
            long first = link.received;
            long end = first + Long.parseLong(round[2]);
            control.send("ready");
            for (long done = first; done < end; done += BATCH) {
                if (isPingPong) pong(done, Math.min(end, done + BATCH));
                else receiveUpTo(Math.min(end, done + BATCH));
            }
            control.send(System.nanoTime());
            control.receivePolling(link::poll);
            control.send("finished");
        }
    }

    private void ping(int count) {
        for (int i = 0; i < count; i++) {
            long answered = link.received + 1;
            link.send();
            receiveUpTo(answered);
        }
    }

    private void pong(long done, long end) {
        // A send may poll, and so receive the next message, which is why the loop counts for itself.
        for (long next = done + 1; next <= end; next++) {
            receiveUpTo(next);
            link.send();
        }
    }

    private void send(int count) {
        for (int i = 0; i < count; i++) link.send();
    }

    private void receiveUpTo(long total) {
        while (link.received < total) link.poll();
    }
}
