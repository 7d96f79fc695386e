package io.verbena.bench;

import io.aeron.Aeron;
import io.aeron.CommonContext;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.ImageFragmentAssembler;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.FragmentHandler;
import io.verbena.internal.util.ThreadPinning;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;
import org.agrona.concurrent.SleepingIdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * Measures Aeron IPC between two pinned threads, on exclusive publications. The arguments are the seconds, {@code lat}
 * or {@code rate}, and comma-separated sizes. It prints a JSON line for each size, as {@code perf} does. Each message
 * carries a sequence number, which the receiver checks.
 */
public final class AeronIpcBenchmark {
    static final List<String> JVM_OPTIONS = List.of(
            "--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
            "--add-opens=java.base/java.util.zip=ALL-UNNAMED",
            "-Dagrona.disable.bounds.checks=true");

    private static final int MAX_MTU = 65_504;
    private static final int FRAGMENTS_PER_POLL = 256;
    private static final int TIMED_TRIPS = 100_000;

    // These values were the fastest among sleeps from 50 µs to 1 ms, and terms from 1 to 64 MiB.
    private static final long DRIVER_SLEEP_NANOS = 1_000_000;
    private static final int PING_PONG_TERM_BYTES = 8 << 20;
    private static final int STREAMING_TERM_BYTES = 64 << 20;

    private AeronIpcBenchmark() {}

    public static void main(String[] arguments) throws InterruptedException {
        boolean isPingPong = arguments[1].equals("lat");
        // The driver only advances the publishers' limits, and must leave both processors to the publishers.
        var settings = new MediaDriver.Context()
                .threadingMode(ThreadingMode.SHARED)
                .sharedIdleStrategy(new SleepingIdleStrategy(DRIVER_SLEEP_NANOS))
                .termBufferSparseFile(false)
                .ipcMtuLength(MAX_MTU)
                .dirDeleteOnShutdown(true);
        try (MediaDriver driver = MediaDriver.launchEmbedded(settings);
                Aeron aeron = Aeron.connect(new Aeron.Context().aeronDirectoryName(driver.aeronDirectoryName()))) {
            List<Integer> processors = ThreadPinning.allowed();
            ThreadPinning.pinCurrentThread(processors.getFirst());
            int stream = 0;
            int term = isPingPong ? PING_PONG_TERM_BYTES : STREAMING_TERM_BYTES;
            for (String word : arguments[2].split(",", -1)) {
                int size = Integer.parseInt(word);
                try (var out = new IpcChannel(aeron, ++stream, size, term);
                        var back =
                                new IpcChannel(aeron, ++stream, isPingPong ? size : Long.BYTES, PING_PONG_TERM_BYTES)) {
                    var isOver = new AtomicBoolean();
                    Thread other = Thread.ofPlatform().daemon().start(() -> {
                        ThreadPinning.pinCurrentThread(processors.getLast());
                        runServer(out, back, isPingPong, isOver);
                    });
                    runClient(out, back, isPingPong, Double.parseDouble(arguments[0]));
                    isOver.set(true);
                    other.join();
                }
            }
        }
    }

    private static void runServer(IpcChannel out, IpcChannel back, boolean isPingPong, AtomicBoolean isOver) {
        while (!isOver.getOpaque()) {
            if (out.subscriber.poll() && isPingPong) back.publisher.send();
        }
    }

    private static void runClient(IpcChannel out, IpcChannel back, boolean isPingPong, double seconds) {
        int size = out.publisher.size;
        IntConsumer work = count -> {
            for (int i = 0; i < count; i++) {
                out.publisher.send();
                while (isPingPong && !back.subscriber.poll()) Thread.onSpinWait();
            }
        };
        int batch = Math.clamp((1 << 20) / size, 1, 1000);
        if (size == Long.BYTES) BenchmarkTimer.warmUpFully(batch, work); // Only the first size needs this.
        double micros = BenchmarkTimer.nanosPerOperation(seconds, batch, work) / (isPingPong ? 2000 : 1000);
        double tail = isPingPong && size == Long.BYTES ? tailNanos(work) / 2000.0 : 0;
        System.out.printf("{\"mean_us\":%s,\"p999_us\":%s}%n", micros, tail);
    }

    private static long tailNanos(IntConsumer work) {
        long[] times = new long[TIMED_TRIPS];
        for (int i = 0; i < 3 * times.length; i++) {
            long start = System.nanoTime();
            work.accept(1);
            times[i % times.length] = System.nanoTime() - start;
        }
        Arrays.sort(times);
        return times[times.length - times.length / 1000];
    }

    /** A publication and its subscription, which carry messages one way. */
    private static final class IpcChannel implements AutoCloseable {
        final Publisher publisher;
        final Subscriber subscriber;
        private final Subscription subscription;

        IpcChannel(Aeron aeron, int stream, int size, int term) {
            // Aeron limits a message to an eighth of a term.
            String channel = CommonContext.IPC_CHANNEL + "?term-length=" + Math.max(term, 8 * size);
            subscription = aeron.addSubscription(channel, stream);
            publisher = new Publisher(aeron.addExclusivePublication(channel, stream), size);
            for (int i = 0; i < 10_000 && subscription.hasNoImages(); i++) LockSupport.parkNanos(1_000_000);
            subscriber = new Subscriber(subscription.imageAtIndex(0));
        }

        @Override
        public void close() {
            publisher.publication.close();
            subscription.close();
        }
    }

    private static final class Publisher extends PaddedCounter {
        final ExclusivePublication publication;
        final int size;
        private final UnsafeBuffer message;
        private final BufferClaim claim = new BufferClaim();

        Publisher(ExclusivePublication publication, int size) {
            this.publication = publication;
            this.size = size;
            this.message = new UnsafeBuffer(ByteBuffer.allocateDirect(size));
        }

        void send() {
            if (size == Long.BYTES) {
                while (publication.tryClaim(size, claim) < 0) Thread.onSpinWait();
                claim.buffer().putLong(claim.offset(), next());
                claim.commit();
            } else {
                message.putLong(size - Long.BYTES, next());
                while (publication.offer(message, 0, size) < 0) Thread.onSpinWait();
            }
        }
    }

    private static final class Subscriber extends PaddedCounter {
        private final Image image;
        private final FragmentHandler handler;

        Subscriber(Image image) {
            this.image = image;
            this.handler = new ImageFragmentAssembler(
                    (buffer, offset, length, _) -> {
                        if (buffer.getLong(offset + length - Long.BYTES) != next())
                            throw new IllegalStateException("A message is missing");
                    },
                    0,
                    true);
        }

        /** Returns whether a whole message has come. */
        boolean poll() {
            long before = count();
            return image.poll(handler, FRAGMENTS_PER_POLL) > 0 && count() > before;
        }
    }

    /** A counter on a cache line of its own, which prevents false sharing between the two threads. */
    private abstract static class PaddedCounter {
        private static final int MIDDLE = 16;
        private final long[] padded = new long[2 * MIDDLE];

        final long count() {
            return padded[MIDDLE];
        }

        final long next() {
            return ++padded[MIDDLE];
        }
    }
}
