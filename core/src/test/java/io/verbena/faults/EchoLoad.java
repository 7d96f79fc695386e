package io.verbena.faults;

import io.verbena.base.RdmaException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Sends echo traffic over one transport to the other process, for the life of this process. Reconnects after a failure,
 * and halts the process if an echo has wrong bytes.
 */
abstract class EchoLoad {
    static final Duration PATIENCE = Duration.ofSeconds(20);
    static final int MAX_BYTES = 300_000;
    static final int EXCHANGES_PER_CONNECTION = 20;

    final AtomicLong exchanges = new AtomicLong();
    final AtomicLong disconnects = new AtomicLong();

    private final String name;
    private final SplittableRandom random = new SplittableRandom();

    interface Work {
        void run() throws IOException, InterruptedException;
    }

    EchoLoad(String name) {
        this.name = name;
    }

    /** Connects, has some payloads echoed, and closes. */
    abstract void runConnection() throws IOException, InterruptedException;

    final Thread start() {
        return inBackground(() -> {
            while (true) {
                try {
                    runConnection();
                } catch (IOException | RdmaException _) {
                    disconnects.incrementAndGet();
                    Thread.sleep(200);
                }
            }
        });
    }

    /** Returns a small or large random payload that starts with its index within the connection. */
    final byte[] payload(int index) {
        byte[] bytes = new byte[random.nextInt(Integer.BYTES, random.nextBoolean() ? 200 : MAX_BYTES)];
        random.nextBytes(bytes);
        return ByteBuffer.wrap(bytes).putInt(index).array();
    }

    final void check(byte[] sent, byte[] echo) {
        if (!Arrays.equals(sent, echo))
            throw new AssertionError("%s: %d bytes came back as %d, which differ at %d"
                    .formatted(name, sent.length, echo.length, Arrays.mismatch(sent, echo)));
        exchanges.incrementAndGet();
    }

    /** Runs {@code work} on a daemon thread, which ends quietly on an interrupt or a connection failure. */
    static Thread inBackground(Work work) {
        return Thread.ofPlatform()
                .daemon()
                .uncaughtExceptionHandler((_, failure) -> {
                    failure.printStackTrace();
                    Runtime.getRuntime().halt(1);
                })
                .start(() -> {
                    try {
                        work.run();
                    } catch (IOException | RdmaException | InterruptedException _) {
                        // The other process's load counts the failure.
                    }
                });
    }

    @Override
    public final String toString() {
        return "%s: %s exchanges, %s breaks".formatted(name, exchanges, disconnects);
    }
}
