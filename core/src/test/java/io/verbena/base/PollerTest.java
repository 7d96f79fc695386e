package io.verbena.base;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.conformance.Host;
import io.verbena.internal.linux.UnixSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each test runs twice: with a poller that parks, and with a poller that has a descriptor and sleeps in epoll. */
@Tag("race")
class PollerTest {
    private final String name = "verbena-test-" + UUID.randomUUID();
    private final UnixSocket listener = UnixSocket.listen(name);
    private final Poller poller = Poller.open();

    @AfterEach
    void close() {
        poller.close();
        listener.close();
    }

    private Poller.Membership watchIf(boolean watching) {
        Poller.Membership member = poller.add(() -> Long.MAX_VALUE);
        if (watching) member.watch(listener.number());
        return member;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noWakeUpIsLost(boolean watching) throws Exception {
        watchIf(watching);
        var asked = new AtomicLong();
        var answered = new AtomicLong();
        var sleeper = new FutureTask<>(() -> {
            for (; answered.get() < 20_000; answered.set(asked.get())) {
                if (asked.get() == answered.get())
                    assertThat(poller.await(Host.PATIENCE)).isTrue();
            }
            return answered.get();
        });
        Thread.ofPlatform().daemon().start(sleeper);

        for (long spins = 0; asked.get() < 20_000 && !sleeper.isDone(); ) {
            if (answered.get() != asked.get()) {
                // The sleeping thread may need this processor, and would otherwise lose a time slice in each round.
                if (++spins % 10_000 == 0) LockSupport.parkNanos(1);
                continue;
            }
            asked.incrementAndGet();
            poller.wakeup();
        }

        assertThat(sleeper.get()).isEqualTo(20_000);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptEndsOneWaitAndThePollerGoesOn(boolean watching) throws Exception {
        watchIf(watching);
        var wait = new FutureTask<>(() -> poller.await(Duration.ofDays(1)));
        Thread thread = Thread.ofPlatform().daemon().start(wait);
        assertThat(thread.join(Host.QUIET)).isFalse();

        thread.interrupt();

        assertThatThrownBy(wait::get).hasCauseInstanceOf(InterruptedException.class);
        poller.wakeup();
        assertThat(poller.await(Host.PATIENCE)).isTrue();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSourcesDeadlineShortensTheSleep(boolean watching) throws InterruptedException {
        watchIf(watching);
        poller.add(() -> 1_000_000);

        assertThat(poller.await(Duration.ofDays(1))).isTrue();
    }

    @Test
    void aReadableDescriptorEndsTheWaitUntilItsSourceLeaves() throws InterruptedException {
        Poller.Membership member = watchIf(true);
        assertThat(poller.await(Host.QUIET)).isFalse();
        try (UnixSocket _ = UnixSocket.connect(name)) {
            assertThat(poller.await(Duration.ofDays(1))).isTrue();

            member.close();

            assertThat(poller.await(Host.QUIET)).isFalse();
        }
    }

    @Test
    void aLockIsHeldWhileTheSourcesAreAskedAndFreeDuringTheSleep() throws InterruptedException {
        var lock = new ReentrantLock();
        List<Boolean> wasHeld = new ArrayList<>();
        poller.add(() -> {
            wasHeld.add(lock.isHeldByCurrentThread());
            return Long.MAX_VALUE;
        });
        lock.lock();
        try {
            Thread.ofPlatform().daemon().start(() -> {
                lock.lock();
                try {
                    poller.wakeup();
                } finally {
                    lock.unlock();
                }
            });
            assertThat(poller.awaitNanos(Long.MAX_VALUE, lock)).isTrue();
        } finally {
            lock.unlock();
        }
        assertThat(wasHeld).containsExactly(true);
    }

    @Test
    void aPartLeavesWithItsWhole() {
        Poller.Membership part = watchIf(false);
        try (Poller.Membership whole = watchIf(false)) {
            whole.include(part);
        }
        assertThat(part.isOpen()).isFalse();
    }
}
