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

/**
 * A node's claim on its id, maintained by a dedicated thread. After any failed call to etcd, the thread acquires the
 * claim's key again and rewrites every record.
 */
final class EtcdClaim implements ControlPlane.Claim {
    private static final long RENEWAL_NANOS = SECONDS.toNanos(1);

    /** Half of etcd's default limit on the operations in one transaction. */
    private static final int MAX_RECORDS_PER_WRITE = 64;

    private static final long RELEASE_RETRY_NANOS = EtcdClient.RETRY_DELAY.toNanos();

    /** Why the claim ended. The end counts as a loss unless the holder asked for it. */
    private record EndReason(RdmaException cause, boolean isLoss) {}

    private final EtcdClient etcd;
    /** Null if only one id will do. */
    private final @Nullable FreeIdFinder freeIds;

    private final ClaimLease lease;
    private final Consumer<EtcdClaim> onEnded;
    private final CompletableFuture<ControlPlane.Claim> granted = new CompletableFuture<>();
    private final CompletableFuture<RdmaException> lost = new CompletableFuture<>();
    private final CompletableFuture<EndReason> endReason = new CompletableFuture<>();
    private final CompletableFuture<Boolean> released = new CompletableFuture<>();
    private final Map<String, byte[]> published = new ConcurrentHashMap<>();
    private final Set<String> unwritten = ConcurrentHashMap.newKeySet();
    private final Set<KeyWatcher> watchers = ConcurrentHashMap.newKeySet();
    private final Set<FolderWatcher> folderWatchers = ConcurrentHashMap.newKeySet();
    private final Semaphore wakeups = new Semaphore(0);
    private volatile Optional<InetAddress> localAddress = Optional.empty();

    EtcdClaim(EtcdClient etcd, int node, @Nullable FreeIdFinder freeIds, Consumer<EtcdClaim> onEnded) {
        this.etcd = etcd;
        this.freeIds = freeIds;
        this.lease = new ClaimLease(etcd, node);
        this.onEnded = onEnded;
    }

    CompletableFuture<ControlPlane.Claim> begin(Duration timeout) {
        // A platform thread, because the user's busy virtual threads could keep a virtual one from renewing the lease.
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
            localAddress = etcd.localAddress();
            etcd.threads.execute(() -> granted.complete(this));
            maintain();
        } catch (RuntimeException | InterruptedException | Error thrown) {
            failure = thrown;
        }
        while (true) {
            try {
                release(failure);
                return;
            } catch (VirtualMachineError _) {
                // The JVM is out of memory or threads. Retry, or the holder would carry on without owning its id.
                LockSupport.parkNanos(RELEASE_RETRY_NANOS);
            }
        }
    }

    /** Tells the holder and revokes the lease. Every step is idempotent, because the caller may retry. */
    private void release(@Nullable Throwable failure) {
        if (failure instanceof RdmaException known) end(known, true);
        else if (failure != null) onBroken(failure);
        EndReason reason = endReason.join();
        folderWatchers.forEach(FolderWatcher::close);
        if (reason.isLoss) etcd.threads.execute(() -> lost.complete(reason.cause));
        etcd.threads.execute(() -> watchers.forEach(watcher -> watcher.result.completeExceptionally(reason.cause)));
        try {
            lease.revoke();
        } finally {
            onEnded.accept(this);
            released.complete(true);
            granted.completeExceptionally(reason.cause);
        }
    }

    private void onBroken(Throwable failure) {
        String message = "The claim of node %d has broken (%s). Join again.".formatted(node(), failure);
        end(new RdmaException(RdmaException.Kind.FAILED, message, failure), true);
    }

    private void acquire(Duration timeout) throws InterruptedException {
        long start = System.nanoTime();
        long heldSince = start;
        while (!endReason.isDone()) {
            RdmaException problem;
            // An answer may be held up on its way, so it proves only that the id was held when the question left.
            long askedAt = System.nanoTime();
            try {
                if (lease.acquire()) return;
                if (freeIds != null && System.nanoTime() - start < NANOSECONDS.convert(timeout)) {
                    lease.moveTo(freeIds.next());
                    heldSince = System.nanoTime();
                    continue;
                }
                problem = heldByAnother();
                if (askedAt - heldSince > 2 * ControlPlane.CLAIM_LIFETIME.toNanos()) throw problem;
            } catch (EtcdClient.CallFailure failure) {
                if (failure.isAccessDenied) throw denied(failure);
                heldSince = System.nanoTime();
                problem = new RdmaException(
                        RdmaException.Kind.TIMED_OUT,
                        "%s gave no claim within %d ms (%s). Check that it runs, and the endpoints and certificates."
                                .formatted(etcd, timeout.toMillis(), failure.getMessage()),
                        failure);
            }
            if (System.nanoTime() - start > NANOSECONDS.convert(timeout)) throw problem;
            awaitWakeup(EtcdClient.RETRY_DELAY.toNanos());
        }
        throw endReason.join().cause;
    }

    private RdmaException heldByAnother() {
        String remedy = freeIds == null
                ? "Give each node an id of its own, or stop that one."
                : "Close this node, and join again.";
        return new RdmaException(
                RdmaException.Kind.REFUSED, "The id %d is held by a living node. %s".formatted(node(), remedy));
    }

    private RdmaException denied(EtcdClient.CallFailure failure) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "%s refuses (%s). Give credentials that may read and write the prefix."
                        .formatted(etcd, failure.getMessage()),
                failure);
    }

    private void maintain() throws InterruptedException {
        boolean holdsKey = true;
        long renewedAt = System.nanoTime();
        long checkedAt = renewedAt;
        while (!endReason.isDone()) {
            long now = System.nanoTime();
            if (now - checkedAt >= RENEWAL_NANOS) {
                checkedAt = now;
                watchers.forEach(watcher -> watcher.resumeIfStalled(now));
            }
            try {
                if (!holdsKey) {
                    if (!lease.acquire()) throw heldByAnother();
                    unwritten.addAll(published.keySet());
                }
                holdsKey = writeSome();
                if (holdsKey && System.nanoTime() - renewedAt >= RENEWAL_NANOS) {
                    renewedAt = System.nanoTime();
                    holdsKey = lease.renew();
                }
                if (holdsKey && unwritten.isEmpty()) awaitWakeup(renewedAt + RENEWAL_NANOS - System.nanoTime());
            } catch (EtcdClient.CallFailure _) {
                holdsKey = false;
                awaitWakeup(EtcdClient.RETRY_DELAY.toNanos());
            }
        }
    }

    private boolean writeSome() throws EtcdClient.CallFailure, InterruptedException {
        Map<String, byte[]> records = new HashMap<>();
        for (String name : unwritten.stream().limit(MAX_RECORDS_PER_WRITE).toList()) {
            unwritten.remove(name);
            records.put(name, published.getOrDefault(name, ClaimLease.WITHDRAWN));
        }
        if (!records.isEmpty() && !lease.write(records)) return false;
        records.forEach((name, record) -> {
            if (record.length == 0) published.remove(name, record);
        });
        return true;
    }

    private void awaitWakeup(long nanos) throws InterruptedException {
        if (wakeups.tryAcquire(nanos, NANOSECONDS)) wakeups.drainPermits();
    }

    @Override
    public void publish(String name, byte[] record) {
        ControlPlane.checkRecord(name, record.length);
        published.put(name, record.clone());
        unwritten.add(name);
        wakeups.release();
    }

    @Override
    public void withdraw(String name) {
        if (published.replace(name, ClaimLease.WITHDRAWN) == null) return;
        unwritten.add(name);
        wakeups.release();
    }

    @Override
    public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration timeout) {
        ControlPlane.checkRecord(name, 1);
        KeyWatcher watcher = KeyWatcher.start(etcd, etcd.recordKey(owner, name), known.clone(), timeout);
        CompletableFuture<Optional<byte[]>> result = watcher.result;
        watchers.add(watcher);
        var _ = result.whenComplete((_, _) -> watchers.remove(watcher));
        if (endReason.isDone()) result.completeExceptionally(endReason.join().cause);
        return result;
    }

    @Override
    public int node() {
        return lease.node();
    }

    @Override
    public boolean canWatch() {
        return true;
    }

    @Override
    public void watch(String folder, ControlPlane.RecordListener listener) {
        ControlPlane.checkFolder(folder);
        var watcher = new FolderWatcher(etcd, folder, listener, this::onBroken);
        folderWatchers.add(watcher);
        watcher.start();
        if (endReason.isDone()) watcher.close();
    }

    @Override
    public CompletableFuture<RdmaException> lost() {
        return lost.copy();
    }

    @Override
    public Optional<InetAddress> localAddress() {
        return localAddress;
    }

    /** Records why the claim ends, unless a reason is already recorded. The claim's thread then releases it. */
    private void end(RdmaException cause, boolean isLoss) {
        endReason.complete(new EndReason(cause, isLoss));
        wakeups.release();
    }

    /** Ends the claim, and reports it to the holder as lost. */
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
