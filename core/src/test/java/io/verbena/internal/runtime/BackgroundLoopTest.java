package io.verbena.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.RdmaException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class BackgroundLoopTest {
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final BackgroundLoop background = new BackgroundLoop(Platform.real(), "test");
    private final CompletableFuture<Throwable> reported = new CompletableFuture<>();
    private final Error error = new OutOfMemoryError("thrown by the test");

    @AfterEach
    void stop() {
        background.stop(() -> {});
    }

    @Test
    void anErrorInATaskReachesTheOwnerAndLaterTasksRun() {
        background.onFailure(reported::complete);
        background.start();
        background.execute(() -> {
            throw error;
        });
        assertThat(reported).succeedsWithin(PATIENCE).isSameAs(error);

        var later = new CompletableFuture<Boolean>();
        background.execute(() -> later.complete(true));
        assertThat(later).succeedsWithin(PATIENCE);
    }

    @Test
    void anOwnerWhoseActionFailsIsToldAgainAndCanStopAPollThatAlwaysFails() {
        var hasFailed = new AtomicBoolean();
        background.onFailure(failure -> {
            if (!hasFailed.getAndSet(true)) throw new OutOfMemoryError("thrown by the test's action");
            reported.complete(failure);
        });
        background.start(() -> {
            throw error;
        });
        assertThat(reported).succeedsWithin(PATIENCE).isSameAs(error);
    }

    @Test
    void cancellingAFutureRunsItsCleanUpOnTheLoopAndRefusesALaterResult() {
        Promise<Integer> promise = background.newPromiseOwner().newPromise();
        var cleanedUpOn = new CompletableFuture<String>();
        promise.whenDone(() -> cleanedUpOn.complete(Thread.currentThread().getName()));
        background.start();

        assertThat(promise.future().cancel(false)).isTrue();

        assertThat(promise.succeed(1)).isFalse();
        assertThat(cleanedUpOn).succeedsWithin(PATIENCE).isEqualTo("verbena-test");
    }

    @Test
    void anOwnerThatEndsFailsItsPendingAndLaterPromisesButKeepsEarlierResults() throws InterruptedException {
        PromiseOwner owner = background.newPromiseOwner();
        Promise<Integer> finished = owner.newPromise();
        CompletableFuture<Integer> pending = owner.<Integer>newPromise().future();
        finished.succeed(1);
        var cause = new RdmaException(RdmaException.Kind.DISCONNECTED, "closed by the test");

        owner.failAll(cause);

        assertThat(finished.await()).isEqualTo(1);
        assertThat(pending).failsWithin(PATIENCE).withThrowableThat().withCause(cause);
        assertThatThrownBy(owner.newPromise()::await).hasCause(cause);
    }
}
