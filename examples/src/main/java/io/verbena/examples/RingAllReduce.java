package io.verbena.examples;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestHandler;
import io.verbena.messaging.RequestServer;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * One rank of a ring all-reduce, after which every rank has the sum of all ranks' vectors. Run {@code RANK HOST:PORT...}
 * once for each address. A rank serves its results until its input ends, so that a neighbour that is killed and started
 * again can catch up.
 *
 * <p>The vector is cut into a chunk for each rank. In each step a rank asks its left neighbour for one chunk. In the first
 * half of the steps it adds its own part to that chunk, and in the second half the chunks are complete sums. Asking
 * changes nothing, so the client may repeat a request, and a rank that has lost everything simply asks again.
 */
public final class RingAllReduce {
    private static final int CHUNK_ELEMENTS = 100_000;
    private static final Duration TIMEOUT = Duration.ofMinutes(2);

    private RingAllReduce() {}

    public static void main(String[] arguments) throws Exception {
        int rank = Integer.parseInt(arguments[0]);
        List<URI> ring = Stream.of(arguments)
                .skip(1)
                .map(address -> URI.create("//" + address))
                .toList();
        int ranks = ring.size();
        int steps = 2 * (ranks - 1);
        long[][] chunks = new long[ranks][CHUNK_ELEMENTS];
        for (int chunk = 0; chunk < ranks; chunk++) {
            int first = chunk * CHUNK_ELEMENTS;
            Arrays.setAll(chunks[chunk], i -> (rank + 1L) * (first + i));
        }

        // These are the chunks that the right neighbour gets, one for each step.
        List<CompletableFuture<byte[]>> offers =
                Stream.generate(CompletableFuture<byte[]>::new).limit(steps).toList();
        RequestHandler offer = request -> offers.get(Integer.parseInt(new String(request.toByteArray(), UTF_8)))
                .get(request.timeLeft().orElse(TIMEOUT).toNanos(), NANOSECONDS);
        URI left = ring.get(Math.floorMod(rank - 1, ranks));
        try (RequestServer _ = RequestServer.start(ring.get(rank).getPort(), offer);
                RequestClient client =
                        RequestClient.open(left.getHost(), left.getPort()).idempotent()) {
            for (int step = 0; step < steps; step++) {
                offers.get(step)
                        .complete(MemorySegment.ofArray(chunks[Math.floorMod(rank - step, ranks)])
                                .toArray(JAVA_BYTE));
                long[] chunk = chunks[Math.floorMod(rank - step - 1, ranks)];
                try (ReceivedMessage reply =
                        client.request(Integer.toString(step).getBytes(UTF_8), TIMEOUT)) {
                    long[] theirs = reply.segment().toArray(JAVA_LONG);
                    boolean isAdding = step < ranks - 1;
                    Arrays.setAll(chunk, i -> isAdding ? chunk[i] + theirs[i] : theirs[i]);
                }
                System.out.println("step " + step + " is done");
            }
            long[] sums = Stream.of(chunks).flatMapToLong(LongStream::of).toArray();
            System.out.println("the hash of the sums is " + Arrays.hashCode(sums));
            System.in.transferTo(OutputStream.nullOutputStream());
        }
    }
}
