package io.verbena.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.conformance.Host;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("race")
class BiasedLockTest {
    private long guarded;

    @Test
    void threadsThatWinAndLoseTheFavourNeverOverlap() throws Exception {
        var lock = new BiasedLock();
        Callable<Long> user = () -> {
            var random = new Random();
            long entries = 0;
            for (int burst = 0; burst < 1500; burst++) {
                for (int left = random.nextInt(3000); left > 0; left--, entries++) {
                    BiasedLock.Ticket ticket = lock.lock();
                    guarded++;
                    lock.unlock(ticket);
                }
                LockSupport.parkNanos(random.nextInt(20_000));
            }
            return entries;
        };

        long entries = 0;
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            for (Future<Long> result : threads.invokeAll(List.of(user, user, user))) entries += result.get();
        }

        assertThat(guarded).isEqualTo(entries);
    }

    @Test
    void aVisitorWaitsForTheFavouredThreadToLeave() throws InterruptedException {
        var lock = new BiasedLock();
        for (int i = 0; i < 1000; i++) lock.awaitHolder();
        BiasedLock.Ticket ticket = lock.lock();

        Thread visitor = Thread.ofPlatform().daemon().start(lock::awaitHolder);

        assertThat(visitor.join(Host.QUIET)).isFalse();
        lock.unlock(ticket);
        assertThat(visitor.join(Host.PATIENCE)).isTrue();
    }
}
