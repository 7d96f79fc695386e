package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("race")
class BlockingDriverTest {
    private static final int CARRIERS = Runtime.getRuntime().availableProcessors();

    private final Platform platform = Platform.real();
    private final EventLoop loop = new EventLoop(platform);
    private final BlockingDriver driver =
            new BlockingDriver(platform, loop, this::poll, poller -> loop.join(poller, loop::prepareToSleep), "test");
    private final CountDownLatch freeCarriers = new CountDownLatch(CARRIERS);
    private boolean hasCallerPolled;
    private volatile boolean isOver;

    private int poll() {
        if (Thread.currentThread().isVirtual() && !hasCallerPolled) {
            hasCallerPolled = true;
            occupyEveryCarrier();
        }
        return loop.isTickDue() ? loop.tick() : 0;
    }

    @AfterEach
    void stop() {
        isOver = true;
        driver.stop(() -> {});
    }

    /** Threads that the caller starts are ahead of it in the queue when it gives way. */
    private void occupyEveryCarrier() {
        for (int i = 0; i < CARRIERS; i++) {
            Thread.startVirtualThread(() -> {
                freeCarriers.countDown();
                while (!isOver) Thread.onSpinWait();
            });
        }
    }

    @Test
    void aPollingCallerThatGetsNoCarrierHoldsNobodyUp() throws Exception {
        Thread.startVirtualThread(new FutureTask<>(driver.begin(_ -> {})::await));
        assertThat(freeCarriers.await(60, SECONDS)).as("every carrier is taken").isTrue();
        // Had the driver's thread started earlier, it could have kept the lock from the caller until that slept.
        driver.start(() -> {});

        var fired = new CountDownLatch(1);
        driver.run(() -> loop.newTimer(fired::countDown).start(Duration.ofMillis(10)));

        assertThat(fired.await(60, SECONDS)).as("the timer has run").isTrue();
    }
}
