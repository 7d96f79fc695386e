package io.verbena.provider.shm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Opcode;
import io.verbena.conformance.Host;
import io.verbena.verbs.Completion;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Stresses the sleep and wake-up protocol, and the service thread's take-over from an owner that stops polling. */
@Tag("race")
class SleepAndTakeOverTest {
    /** Without a timeout, no timer can hide a lost wake-up. */
    private static final QueuePairOptions NO_TIMEOUT =
            QueuePairOptions.builder().timeout(0).build();

    private final Device nearDevice = Device.open("shm");
    private final Device farDevice = Device.open("shm");
    private final Host near = Host.on(nearDevice);
    private final Host far = Host.on(farDevice);
    private final RcQueuePair nearPair = near.rc(NO_TIMEOUT);
    private final RcQueuePair farPair = far.rc(NO_TIMEOUT);
    private final ExecutorService threads = Executors.newCachedThreadPool();

    @BeforeEach
    void connect() {
        Host.join(nearPair, farPair);
    }

    @AfterEach
    void close() {
        nearDevice.close();
        farDevice.close();
        threads.close();
    }

    @Test
    void noWakeUpIsLostWhenBothEndsSleepBetweenMessages() throws Exception {
        int rounds = 30_000;
        Future<?> echo = threads.submit(() -> pingPong(far, farPair, rounds, false));

        pingPong(near, nearPair, rounds, true);

        echo.get();
        assertThat(nearDevice.counters().get("peers.wake_ups_sent")).isGreaterThan(100);
    }

    /** Spins for a random time before each send, so that messages race with every step of going to sleep. */
    private static void pingPong(Host host, RcQueuePair pair, int rounds, boolean leads) {
        var random = new Random(leads ? 1 : 2);
        for (int round = 0; round < rounds; round++) {
            pair.tryReceive(round, host.memory, 0, 8);
            if (!leads) awaitReceive(host, round);
            for (int spins = random.nextInt(200); spins > 0; spins--) Thread.onSpinWait();
            assertThat(pair.trySendWithImmediate(
                            round,
                            host.memory,
                            8,
                            8,
                            round,
                            round % 16 == 0 ? SendFlags.SIGNALED : SendFlags.UNSIGNALED))
                    .isTrue();
            if (leads) awaitReceive(host, round);
        }
    }

    private static void awaitReceive(Host host, int round) {
        Completion completion;
        do completion = host.next();
        while (completion.isSuccess() && !completion.isReceive());
        assertThat(completion.immediate()).isEqualTo(round);
    }

    @Test
    void messagesStayInOrderWhileOwnersStopAndResumePolling() throws Exception {
        int total = 150_000;
        var received = new AtomicLong();
        Future<?> receiver = threads.submit(() -> {
            var random = new Random(1);
            long deadline = System.nanoTime() + 3 * Host.PATIENCE.toNanos();
            for (long posted = 0; received.get() < total && System.nanoTime() - deadline < 0; ) {
                while (farPair.tryReceive(posted, far.memory, 64 * (posted % 128), 64)) posted++;
                far.completions.poll(
                        completion -> assertThat(far.memory.segment().get(JAVA_LONG, 64 * (completion.id() % 128)))
                                .isEqualTo(received.getAndIncrement()),
                        8);
                maybePausePolling(random, received.get() % 500 < 8);
            }
        });

        var random = new Random(2);
        for (long sent = 0; sent < total && !receiver.isDone(); ) {
            near.memory.segment().set(JAVA_LONG, 0, sent);
            if (nearPair.trySend(sent, near.memory, 0, 8 + sent % 50, SendFlags.INLINE))
                maybePausePolling(random, ++sent % 250 == 0);
            else near.completions.poll(Completion::checkSuccess, 32);
        }

        receiver.get();
        assertThat(received.get()).isEqualTo(total);
        assertThat(farDevice.counters().get("service.take_overs")).isGreaterThan(10);
        assertThat(nearDevice.counters().get("service.take_overs")).isGreaterThan(10);
    }

    /** Most pauses race with the service's fast ticks. Some outlast two slow ticks, which miss short pauses. */
    private static void maybePausePolling(Random random, boolean now) {
        if (now) LockSupport.parkNanos(random.nextInt(8) == 0 ? 20_000_000 : random.nextInt(3_000_000));
    }

    @Test
    void aTransferFinishesAfterBothOwnersStopPolling() {
        byte[] message = near.fill(0, Host.MEMORY_BYTES, 1);
        far.completions.poll(_ -> {}, 1);
        farPair.tryReceive(1, far.memory, 0, Host.MEMORY_BYTES);

        nearPair.trySend(2, near.memory, 0, Host.MEMORY_BYTES);

        ProcessResources.await(() -> Arrays.equals(far.bytes(0, Host.MEMORY_BYTES), message));
        assertThat(far.bytes(0, Host.MEMORY_BYTES)).isEqualTo(message);
    }

    @Test
    void aWritesLastByteBecomesVisibleLast() throws Exception {
        int size = 70_001;
        RemoteRegion remote = far.memory.remote();
        near.warmUp(nearPair, remote);
        MemorySegment watched = far.memory.segment();
        var confirmed = new AtomicLong();
        Future<?> watcher = threads.submit(() -> {
            long deadline = System.nanoTime() + Host.PATIENCE.toNanos();
            while (confirmed.get() < 1000 && System.nanoTime() - deadline < 0) {
                byte expected = (byte) (confirmed.get() + 1);
                byte last = watched.get(JAVA_BYTE, size - 1);
                VarHandle.acquireFence();
                if (last != expected) continue;
                for (int at = size - 2; at >= 0; at -= 997)
                    assertThat(watched.get(JAVA_BYTE, at)).isEqualTo(expected);
                confirmed.incrementAndGet();
                deadline = System.nanoTime() + Host.PATIENCE.toNanos();
            }
        });

        for (int round = 1; round <= 1000 && !watcher.isDone(); round++) {
            near.memory.segment().asSlice(0, size).fill((byte) round);
            nearPair.tryWrite(round, near.memory, 0, size, remote, 0);
            near.expect(round, Opcode.WRITE);
            while (confirmed.get() < round && !watcher.isDone()) LockSupport.parkNanos(10_000);
        }

        watcher.get();
        assertThat(confirmed.get()).isEqualTo(1000);
    }

    @Test
    void aPeerThatPollsIsNeverWoken() {
        long wakeUpsBefore = 0;
        long takeOversBefore = 0;
        for (int round = 0; round < 50_000; round++) {
            if (round == 1000) {
                wakeUpsBefore = count("peers.wake_ups_sent");
                takeOversBefore = count("service.take_overs");
            }
            farPair.tryReceive(round, far.memory, 0, 8);
            nearPair.trySend(round, near.memory, 0, 8);
            for (int done = 0; done < 2; )
                done += far.completions.poll(Completion::checkSuccess, 1)
                        + near.completions.poll(Completion::checkSuccess, 1);
        }

        // If this thread is descheduled for a while, the service thread takes over, and wake-ups are then expected.
        assertThat(count("peers.wake_ups_sent") - wakeUpsBefore)
                .isLessThanOrEqualTo(4 + 4 * (count("service.take_overs") - takeOversBefore))
                .isLessThan(5000);
    }

    private long count(String name) {
        return nearDevice.counters().get(name) + farDevice.counters().get(name);
    }

    @Test
    void anIdleDeviceStopsWakingUp() throws Exception {
        near.warmUp(nearPair, far.memory.remote());
        farPair.trySend(1, far.memory, 0, 8); // The peer posts no receive, so this SEND waits for ever.
        near.completions.poll(_ -> {}, 1);
        var still = new AtomicBoolean();

        for (int attempt = 0; attempt < 100 && !still.get(); attempt++) {
            List<String> before = switchesOfServiceThreads();
            Thread.sleep(300);
            still.set(before.size() == 2 && before.equals(switchesOfServiceThreads()));
        }

        assertThat(still).isTrue();
    }

    private static List<String> switchesOfServiceThreads() throws IOException {
        List<String> switches = new ArrayList<>();
        try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
            for (Path task : tasks.sorted().toList()) {
                String status = ProcessResources.readOrEmpty(task.resolve("status"));
                if (status.contains("verbena-service"))
                    switches.add(status.substring(status.indexOf("voluntary_ctxt_switches")));
            }
        }
        return switches;
    }
}
