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
import java.util.function.Consumer;

/** A claim, kept by a thread of its own. After any trouble it takes its key again, and publishes all anew. */
final class EtcdClaim implements ControlPlane.Claim {
    private static final long RENEWAL_NANOS = SECONDS.toNanos(1);

    /** Half of what etcd takes in one transaction by default. */
    private static final int RECORDS_PER_WRITE = 64;

    private final Store store;
    private final int node;
    private final Tenure tenure;
    private final Consumer<EtcdClaim> onEnded;
    private final CompletableFuture<ControlPlane.Claim> granted = new CompletableFuture<>();
    private final CompletableFuture<RdmaException> lost = new CompletableFuture<>();
    private final CompletableFuture<RdmaException> ending = new CompletableFuture<>();
    private final CompletableFuture<Boolean> released = new CompletableFuture<>();
    private final Map<String, byte[]> published = new ConcurrentHashMap<>();
    private final Set<String> unwritten = ConcurrentHashMap.newKeySet();
    private final Set<CompletableFuture<?>> waits = ConcurrentHashMap.newKeySet();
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
            if (failure != null) end(closed());
        });
        return granted;
    }

    private void run(Duration timeout) {
        try {
            acquire(timeout);
            localAddress = store.localAddress();
            store.threads.execute(() -> granted.complete(this));
            keep();
        } catch (RuntimeException | InterruptedException failure) {
            RdmaException cause = failure instanceof RdmaException known
                    ? known
                    : new RdmaException(RdmaException.Kind.FAILED, "The claim has broken: " + failure, failure);
            if (end(cause)) store.threads.execute(() -> lost.complete(cause));
        } finally {
            tenure.end();
            onEnded.accept(this);
            released.complete(true);
            granted.completeExceptionally(ending.join());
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
        throw ending.join();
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
        while (!ending.isDone()) {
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

    @SuppressWarnings("UndefinedEquals") // Identity is meant.
    @Override
    public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration timeout) {
        ControlPlane.checkRecord(name, 1);
        CompletableFuture<Optional<byte[]>> result =
                Lookout.start(store, store.recordKey(owner, name), known.clone(), timeout);
        waits.add(result);
        var _ = result.whenComplete((_, _) -> waits.remove(result));
        if (ending.isDone()) result.completeExceptionally(ending.join());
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

    /** Returns false if it had ended already. */
    private boolean end(RdmaException cause) {
        if (!ending.complete(cause)) return false;
        news.release();
        store.threads.execute(() -> waits.forEach(wait -> wait.completeExceptionally(cause)));
        return true;
    }

    /** Ends it against its holder's will. */
    void revoke(RdmaException cause) {
        if (end(cause)) store.threads.execute(() -> lost.complete(cause));
        released.join();
    }

    private static RdmaException closed() {
        return new RdmaException(RdmaException.Kind.DISCONNECTED, "This claim is closed.");
    }

    @Override
    public void close() {
        end(closed());
        released.join();
    }
}
