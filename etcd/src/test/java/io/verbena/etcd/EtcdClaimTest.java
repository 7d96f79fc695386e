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
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    /** Its client runs {@code onCall}, and then throws. */
    private static EtcdClient storeThatFails(Runnable onCall) {
        var client = (Client)
                Proxy.newProxyInstance(Client.class.getClassLoader(), new Class<?>[] {Client.class}, (_, _, _) -> {
                    onCall.run();
                    throw new OutOfMemoryError("passing");
                });
        return new EtcdClient(
                client,
                EtcdOptions.builder("/test/", List.of("http://127.0.0.1:1")).build());
    }

    @Test
    void anErrorEndsTheClaimLoudlyEvenIfEndingItFailsAtFirst() {
        EtcdClient etcd = storeThatFails(() -> {});
        var endings = new AtomicInteger();
        var claim = new EtcdClaim(etcd, 3, null, _ -> {
            if (endings.getAndIncrement() == 0) throw new OutOfMemoryError("again");
        });

        assertThat(claim.begin(TIMEOUT))
                .failsWithin(TIMEOUT)
                .withThrowableOfType(ExecutionException.class)
                .withMessageContainingAll("node 3 has broken", "passing");
        assertThat(claim.lost()).succeedsWithin(TIMEOUT);
        assertThat(endings).hasValue(2);
        claim.close();
    }

    @Test
    void aWaitWhoseReadWasDroppedByAnErrorReadsAgain() throws InterruptedException {
        var reads = new CountDownLatch(2);
        EtcdClient etcd = storeThatFails(reads::countDown);
        KeyWatcher wait = KeyWatcher.start(etcd, etcd.recordKey(1, "name"), new byte[0], Duration.ofHours(1));

        wait.resumeIfStalled(System.nanoTime() + Duration.ofMinutes(1).toNanos());

        assertThat(reads.await(TIMEOUT.toSeconds(), TimeUnit.SECONDS)).isTrue();
        wait.resumeIfStalled(System.nanoTime() + Duration.ofHours(2).toNanos());
        assertThat(wait.result).succeedsWithin(TIMEOUT).isEqualTo(Optional.empty());
    }
}
