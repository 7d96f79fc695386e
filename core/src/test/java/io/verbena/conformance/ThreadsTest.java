package io.verbena.conformance;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Access;
import io.verbena.base.Opcode;
import io.verbena.verbs.CompletionChannel;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Checks what holds when several threads share a device, both within and against the threading rules. */
@Tag("race")
class ThreadsTest extends ConformanceBase {
    private final ExecutorService threads = Executors.newCachedThreadPool();

    static List<Provider> providers() {
        return Provider.threaded();
    }

    @AfterEach
    void endThreads() {
        threads.close();
    }

    @Test
    void manyThreadsMakeUseAndCloseTheirOwnObjects() throws Exception {
        Callable<Integer> user = () -> {
            int transfers = 0;
            for (; transfers < 25; transfers++) {
                try (CompletionQueue queue = near.device.newCompletionQueue(4);
                        Region target = far.region(4096, Access.values());
                        Region source = near.region(4096);
                        RcQueuePair pair = near.domain.newRcQueuePair(queue, DEFAULTS);
                        RcQueuePair peer = far.rc(DEFAULTS)) {
                    Host.join(pair, peer);
                    byte[] data = Host.fill(source, 0, 4096, pair.number());
                    pair.tryWrite(1, source, 0, 4096, target.remote(), 0);
                    Host.next(queue).checkSuccess();
                    assertThat(Host.bytes(target, 0, 4096)).isEqualTo(data);
                }
            }
            return transfers;
        };

        for (Future<Integer> result : threads.invokeAll(List.of(user, user, user, user)))
            assertThat(result.get()).isEqualTo(25);
    }

    @Test
    void oneThreadPostsWhileAnotherPolls() throws Exception {
        RcQueuePair pair = connect().near();
        RemoteRegion remote = far.memory.remote();
        Future<?> poster = threads.submit(() -> {
            long deadline = System.nanoTime() + Host.PATIENCE.toNanos();
            for (int id = 0; id < 3000 && System.nanoTime() - deadline < 0; ) {
                if (pair.tryFetchAndAdd(id, near.memory, 8L * id, remote, 0, 1)) id++;
                else LockSupport.parkNanos(50_000);
            }
        });

        for (int id = 0; id < 3000; id++) {
            near.expect(id, Opcode.FETCH_AND_ADD);
            assertThat(near.memory.segment().get(JAVA_LONG, 8L * id)).isEqualTo(id);
        }
        poster.get();
    }

    @ParameterizedTest
    @ValueSource(strings = {"queue", "channel", "device"})
    void aWaitEndsOnAnInterruptAndOnAClose(String waitedOn) throws Exception {
        CompletionChannel channel = near.device.newCompletionChannel();
        Callable<Object> wait = () -> switch (waitedOn) {
            case "queue" -> near.completions.await(_ -> {}, 1, Duration.ofDays(1));
            case "channel" -> channel.await(Duration.ofSeconds(Long.MAX_VALUE));
            default -> near.device.awaitEvent(Duration.ofDays(1));
        };
        for (boolean byClose : List.of(false, true)) {
            var outcome = new FutureTask<>(wait);
            Thread waiter = Thread.ofPlatform().daemon().start(outcome);
            assertThat(waiter.join(Host.QUIET)).isFalse();

            if (byClose) near.device.close();
            else waiter.interrupt();

            assertThat(waiter.join(Host.PATIENCE)).isTrue();
            assertThatThrownBy(outcome::get)
                    .isInstanceOf(ExecutionException.class)
                    .hasCauseInstanceOf(byClose ? IllegalStateException.class : InterruptedException.class);
        }
    }

    /** A failure of this test crashes the JVM. */
    @Test
    void closingUnderThreadsThatMisuseOnePairCannotCrashTheJvm() throws Exception {
        for (int round = 0; round < 12; round++) {
            Host left = newHost();
            Host right = newHost();
            RcQueuePair pair = left.rc(DEFAULTS);
            RcQueuePair peer = right.rc(DEFAULTS);
            Host.join(pair, peer);
            RemoteRegion remote = right.memory.remote();
            left.warmUp(pair, remote);
            var stop = new AtomicBoolean();
            var accepted = new AtomicLong();
            Runnable abuse = () -> {
                for (var random = new Random(); !stop.get(); ) {
                    try {
                        if (postAnything(random, left, pair, right, peer, remote)) accepted.incrementAndGet();
                        left.completions.poll(_ -> {}, 16);
                        right.completions.poll(_ -> {}, 16);
                    } catch (RuntimeException _) {
                        // Misuse may throw anything.
                    }
                }
            };
            List<Future<?>> abusers = List.of(threads.submit(abuse), threads.submit(abuse));
            try {
                for (int i = 0; i < 30_000 && accepted.get() < 20; i++) Thread.sleep(1);
                List<AutoCloseable> victims = List.of(left.memory, right.memory, pair, peer, left.device, right.device);
                victims.get(round % victims.size()).close();
                Thread.sleep(5);
                left.device.close();
                right.device.close();
            } finally {
                stop.set(true);
            }
            for (Future<?> abuser : abusers) abuser.get();
            assertThat(accepted.get()).isGreaterThanOrEqualTo(20);
        }
    }

    private static boolean postAnything(
            Random random, Host left, RcQueuePair pair, Host right, RcQueuePair peer, RemoteRegion remote) {
        int length = random.nextBoolean() ? random.nextInt(64) : random.nextInt(300_000);
        return switch (random.nextInt(5)) {
            case 0 -> peer.tryReceive(0, right.memory, 0, 300_000);
            case 1 ->
                peer.tryReceive(0, right.memory, 0, 300_000)
                        && pair.trySend(0, left.memory, 0, length, length < 64 ? SendFlags.INLINE : SendFlags.SIGNALED);
            case 2 -> pair.tryWrite(0, left.memory, 0, length, remote, 8);
            case 3 -> pair.tryRead(0, left.memory, 8, length, remote, 0);
            default -> pair.tryFetchAndAdd(0, left.memory, 0, remote, 0, 1);
        };
    }
}
