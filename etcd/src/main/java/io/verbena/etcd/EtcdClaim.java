package io.verbena.etcd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import java.net.InetAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A claim, kept by a thread of its own. After any trouble it takes its key again, and publishes all anew. */
final class EtcdClaim implements ControlPlane.Claim {
    private static final long RENEWAL_NANOS = SECONDS.toNanos(1);

    /** Half of what etcd takes in one transaction by default. */
    private static final int RECORDS_PER_WRITE = 64;

    private static final long RELEASE_RETRY_NANOS = Store.RETRY.toNanos();

    /** It is a loss unless the holder asked for it. */
    private record Ending(RdmaException cause, boolean isLoss) {}

    private final Store store;
    private final int node;
    private final Tenure tenure;
    private final Consumer<EtcdClaim> onEnded;
    private final CompletableFuture<ControlPlane.Claim> granted = new CompletableFuture<>();
    private final CompletableFuture<RdmaException> lost = new CompletableFuture<>();
    private final CompletableFuture<Ending> ending = new CompletableFuture<>();
    private final CompletableFuture<Boolean> released = new CompletableFuture<>();
    private final Map<String, byte[]> published = new ConcurrentHashMap<>();
    private final Set<String> unwritten = ConcurrentHashMap.newKeySet();
    private final Set<Lookout> waits = ConcurrentHashMap.newKeySet();
    private final Semaphore news = new Semaphore(0);
    private volatile Optional<InetAddress> localAddress = Optional.empty();

    EtcdClaim(Store store, int node, Consumer<EtcdClaim> onEnded) {
        this.store = store;
        this.node = node;
        this.tenure = new Tenure(store, node);
        this.onEnded = onEnded;
    }

    CompletableFuture<ControlPlane.Claim> begin(Duration timeout) {
        // Not a virtual one: busy virtual threads of the user's could keep it from renewing the lease.
        Thread.ofPlatform().daemon().name("verbena-etcd-claim").start(() -> run(timeout));
        var _ = granted.whenComplete((_, failure) -> {
            if (failure != null) end(closed(), false);
        });
        return granted;
    }

    private void run(Duration timeout) {
        Throwable failure = null;
        try {
            acquire(timeout);
            localAddress = store.localAddress();
            store.threads.execute(() -> granted.complete(this));
            keep();
        } catch (RuntimeException | InterruptedException | Error thrown) {
            failure = thrown;
        }
        while (true) {
            try {
                release(failure);
                return;
            } catch (VirtualMachineError _) {
                // Memory or threads are short. The holder must still be told, or it would go on without its id.
                LockSupport.parkNanos(RELEASE_RETRY_NANOS);
            }
        }
    }

    /** Each step bears being run again. */
    private void release(@Nullable Throwable failure) {
        if (failure instanceof RdmaException known) end(known, true);
        else if (failure != null)
            end(
                    new RdmaException(
                            RdmaException.Kind.FAILED,
                            "The claim of node %d has broken (%s). Join again.".formatted(node, failure),
                            failure),
                    true);
        Ending reason = ending.join();
        if (reason.isLoss) store.threads.execute(() -> lost.complete(reason.cause));
        store.threads.execute(() -> waits.forEach(wait -> wait.result.completeExceptionally(reason.cause)));
        try {
            tenure.end();
        } finally {
            onEnded.accept(this);
            released.complete(true);
            granted.completeExceptionally(reason.cause);
        }
    }

    private void acquire(Duration timeout) throws InterruptedException {
        long start = System.nanoTime();
        long heldSince = start;
        while (!ending.isDone()) {
            RdmaException problem;
            try {
                if (tenure.take()) return;
                problem = held();
                if (System.nanoTime() - heldSince > 2 * ControlPlane.CLAIM_LIFETIME.toNanos()) throw problem;
            } catch (Store.Trouble trouble) {
                if (trouble.isDenial) throw denied(trouble);
                heldSince = System.nanoTime();
                problem = new RdmaException(
                        RdmaException.Kind.TIMED_OUT,
                        "%s gave no claim within %d ms (%s). Check that it runs, and the endpoints and certificates."
                                .formatted(store, timeout.toMillis(), trouble.getMessage()),
                        trouble);
            }
            if (System.nanoTime() - start > NANOSECONDS.convert(timeout)) throw problem;
            pause(Store.RETRY.toNanos());
        }
        throw ending.join().cause;
    }

    private RdmaException held() {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "The id %d is held by a living node. Give each node an id of its own, or stop that one."
                        .formatted(node));
    }

    private RdmaException denied(Store.Trouble trouble) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "%s refuses (%s). Give credentials that may read and write the prefix."
                        .formatted(store, trouble.getMessage()),
                trouble);
    }

    private void keep() throws InterruptedException {
        boolean isSound = true;
        long renewedAt = System.nanoTime();
        long checkedAt = renewedAt;
        while (!ending.isDone()) {
            long now = System.nanoTime();
            if (now - checkedAt >= RENEWAL_NANOS) {
                checkedAt = now;
                waits.forEach(wait -> wait.resumeIfStalled(now));
            }
            try {
                if (!isSound) {
                    if (!tenure.take()) throw held();
                    unwritten.addAll(published.keySet());
                }
                isSound = writeSome();
                if (isSound && System.nanoTime() - renewedAt >= RENEWAL_NANOS) {
                    renewedAt = System.nanoTime();
                    isSound = tenure.renew();
                }
                if (isSound && unwritten.isEmpty()) pause(renewedAt + RENEWAL_NANOS - System.nanoTime());
            } catch (Store.Trouble _) {
                isSound = false;
                pause(Store.RETRY.toNanos());
            }
        }
    }

    private boolean writeSome() throws Store.Trouble, InterruptedException {
        Map<String, byte[]> records = new HashMap<>();
        for (String name : unwritten.stream().limit(RECORDS_PER_WRITE).toList()) {
            unwritten.remove(name);
            records.put(name, published.getOrDefault(name, Tenure.WITHDRAWN));
        }
        if (!records.isEmpty() && !tenure.write(records)) return false;
        records.forEach((name, record) -> {
            if (record.length == 0) published.remove(name, record);
        });
        return true;
    }

    private void pause(long nanos) throws InterruptedException {
        if (news.tryAcquire(nanos, NANOSECONDS)) news.drainPermits();
    }

    @Override
    public void publish(String name, byte[] record) {
        ControlPlane.checkRecord(name, record.length);
        published.put(name, record.clone());
        unwritten.add(name);
        news.release();
    }

    @Override
    public void withdraw(String name) {
        if (published.replace(name, Tenure.WITHDRAWN) == null) return;
        unwritten.add(name);
        news.release();
    }

    @Override
    public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration timeout) {
        ControlPlane.checkRecord(name, 1);
        Lookout wait = Lookout.start(store, store.recordKey(owner, name), known.clone(), timeout);
        CompletableFuture<Optional<byte[]>> result = wait.result;
        waits.add(wait);
        var _ = result.whenComplete((_, _) -> waits.remove(wait));
        if (ending.isDone()) result.completeExceptionally(ending.join().cause);
        return result;
    }

    @Override
    public CompletableFuture<RdmaException> lost() {
        return lost.copy();
    }

    @Override
    public Optional<InetAddress> localAddress() {
        return localAddress;
    }

    /** The first reason counts. The claim's thread does the rest. */
    private void end(RdmaException cause, boolean isLoss) {
        ending.complete(new Ending(cause, isLoss));
        news.release();
    }

    /** Ends it against its holder's will. */
    void revoke(RdmaException cause) {
        end(cause, true);
        released.join();
    }

    private static RdmaException closed() {
        return new RdmaException(RdmaException.Kind.DISCONNECTED, "This claim is closed.");
    }

    @Override
    public void close() {
        end(closed(), false);
        released.join();
    }
}
