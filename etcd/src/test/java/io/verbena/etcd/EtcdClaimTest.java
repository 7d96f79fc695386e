package io.verbena.etcd;

import static org.assertj.core.api.Assertions.assertThat;

import io.etcd.jetcd.Client;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class EtcdClaimTest {
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    /** Its client runs {@code onCall}, and then throws. */
    private static Store storeThatFails(Runnable onCall) {
        var client = (Client)
                Proxy.newProxyInstance(Client.class.getClassLoader(), new Class<?>[] {Client.class}, (_, _, _) -> {
                    onCall.run();
                    throw new OutOfMemoryError("passing");
                });
        return new Store(
                client,
                EtcdOptions.builder("/test/", List.of("http://127.0.0.1:1")).build());
    }

    @Test
    void anErrorEndsTheClaimLoudlyEvenIfEndingItFailsAtFirst() {
        Store store = storeThatFails(() -> {});
        var endings = new AtomicInteger();
        var claim = new EtcdClaim(store, 3, _ -> {
            if (endings.getAndIncrement() == 0) throw new OutOfMemoryError("again");
        });

        assertThat(claim.begin(PATIENCE))
                .failsWithin(PATIENCE)
                .withThrowableOfType(ExecutionException.class)
                .withMessageContainingAll("node 3 has broken", "passing");
        assertThat(claim.lost()).succeedsWithin(PATIENCE);
        assertThat(endings).hasValue(2);
        claim.close();
    }

    @Test
    void aWaitWhoseReadWasDroppedByAnErrorReadsAgain() throws InterruptedException {
        var reads = new CountDownLatch(2);
        Store store = storeThatFails(reads::countDown);
        Lookout wait = Lookout.start(store, store.recordKey(1, "name"), new byte[0], Duration.ofHours(1));

        wait.resumeIfStalled(System.nanoTime() + Duration.ofMinutes(1).toNanos());

        assertThat(reads.await(PATIENCE.toSeconds(), TimeUnit.SECONDS)).isTrue();
        wait.resumeIfStalled(System.nanoTime() + Duration.ofHours(2).toNanos());
        assertThat(wait.result).succeedsWithin(PATIENCE).isEqualTo(Optional.empty());
    }
}
