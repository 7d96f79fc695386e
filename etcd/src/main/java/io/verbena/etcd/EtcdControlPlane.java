package io.verbena.etcd;

import io.etcd.jetcd.Client;
import io.etcd.jetcd.ClientBuilder;
import io.netty.handler.ssl.SslContextBuilder;
import io.verbena.base.RdmaException;
import io.verbena.control.ControlPlane;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** A {@link ControlPlane} whose claims are leases, and whose records are keys under them. Thread-safe. */
public final class EtcdControlPlane implements ControlPlane, AutoCloseable {
    private final EtcdClient etcd;
    private final Set<EtcdClaim> claims = new HashSet<>();
    private boolean isClosed;

    private EtcdControlPlane(EtcdClient etcd) {
        this.etcd = etcd;
    }

    /**
     * Returns without waiting for the cluster, which need not be up yet.
     *
     * @throws IllegalArgumentException if a certificate or the key cannot be read
     */
    public static EtcdControlPlane open(EtcdOptions options) {
        // The client retries only once, which lets a call replace a stale authentication token. Beyond that, claims and
        // watchers retry by themselves, because they know what must be redone first.
        ClientBuilder client = Client.builder()
                .endpoints(options.endpoints())
                .waitForReady(false)
                .connectTimeout(CLAIM_LIFETIME)
                .retryMaxAttempts(1);
        options.user()
                .ifPresent(user -> client.user(EtcdClient.bytes(user)).password(EtcdClient.bytes(options.password())));
        try {
            if (options.usesTls()) client.sslContext(tls -> configure(tls, options));
        } catch (SSLException | IllegalArgumentException failure) {
            throw new IllegalArgumentException(
                    "Cannot set up TLS (%s). Give PEM files, with the key in PKCS #8.".formatted(failure.getMessage()),
                    failure);
        }
        return new EtcdControlPlane(new EtcdClient(client.build(), options));
    }

    private static void configure(SslContextBuilder tls, EtcdOptions options) {
        options.trustedCertificates().ifPresent(file -> tls.trustManager(file.toFile()));
        options.certificate()
                .ifPresent(chain -> tls.keyManager(
                        chain.toFile(), options.key().orElseThrow().toFile()));
    }

    @Override
    public CompletableFuture<Claim> claim(int node, Duration timeout) {
        return begin(node, null, timeout);
    }

    @Override
    public CompletableFuture<Claim> claimAny(int first, int count, Duration timeout) {
        var freeIds = new FreeIdFinder(etcd, first, count);
        return begin(freeIds.guess(), freeIds, timeout);
    }

    private synchronized CompletableFuture<Claim> begin(int node, @Nullable FreeIdFinder freeIds, Duration timeout) {
        if (isClosed) throw new IllegalStateException("This control plane is closed.");
        var claim = new EtcdClaim(etcd, node, freeIds, this::forget);
        claims.add(claim);
        try {
            return claim.begin(timeout);
        } catch (RuntimeException | Error failure) {
            claims.remove(claim); // The claim's thread may not have started, and close() would wait for it.
            throw failure;
        }
    }

    private synchronized void forget(EtcdClaim claim) {
        claims.remove(claim);
    }

    /** Ends any claims that are still held, so close their nodes first. */
    @Override
    public void close() {
        List<EtcdClaim> open;
        synchronized (this) {
            if (isClosed) return;
            isClosed = true;
            open = List.copyOf(claims);
        }
        open.forEach(claim -> claim.revoke(new RdmaException(
                RdmaException.Kind.DISCONNECTED, "Its control plane has been closed. Close nodes first.")));
        etcd.client.close();
    }
}
