package io.verbena.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.verbena.internal.access.InternalAccess;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Peer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class ContextCloseTest {
    @Test
    void aHandlerIsRefusedAndAllStaysOpen() throws InterruptedException {
        try (Context context = Context.open()) {
            List<Long> sizes = new ArrayList<>();
            Endpoint endpoint = Endpoint.open(context, message -> {
                assertThatIllegalStateException()
                        .isThrownBy(context::close)
                        .withMessageContaining("after poll() returns");
                sizes.add(message.size());
            });
            Peer self = endpoint.connect(endpoint.address());

            for (int size = 1; size <= 2; size++) {
                self.trySend(new byte[size]);
                for (int waits = 0; waits < 1000 && sizes.size() < size; waits++) endpoint.await(Duration.ofMillis(30));
            }

            assertThat(sizes).containsExactly(1L, 2L);
        }
    }

    @Test
    void aSecondCallerWaitsForTheFirst() throws Exception {
        Context context = Context.open();
        var hasBegun = new CompletableFuture<Void>();
        var mayEnd = new CompletableFuture<Void>();
        InternalAccess.contextState(context).adopt(() -> {
            hasBegun.complete(null);
            mayEnd.join();
        });
        Thread first = Thread.ofPlatform().daemon().start(context::close);
        hasBegun.get();

        Thread second = Thread.ofPlatform().daemon().start(context::close);

        assertThat(second.join(Duration.ofMillis(200))).isFalse();
        mayEnd.complete(null);
        assertThat(first.join(Testbed.PATIENCE) && second.join(Testbed.PATIENCE))
                .isTrue();
    }
}
