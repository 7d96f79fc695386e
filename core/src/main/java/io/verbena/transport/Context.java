package io.verbena.transport;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.metrics.WireTrace;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.DataNetwork;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.util.ByteSizes;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Owns the devices and the pool of registered memory that any number of endpoints share. Most programs open one context
 * at start-up and pass it to each endpoint. Thread-safe.
 */
public final class Context implements AutoCloseable {
    private final ContextOptions options;
    private final ContextState contextState;

    private Context(ContextOptions options, Platform platform, Adapters adapters) {
        this.options = options;
        WireTrace trace = options.trace()
                .map(file -> WireTrace.open(file, options.traceTag(), platform.clock()))
                .orElse(null);
        this.contextState = new ContextState(platform, adapters, options.poolBytes(), options.peerTimeout(), trace);
    }

    /** Opens a context with the options from the {@code VERBENA_*} environment variables. */
    public static Context open() {
        return open(ContextOptions.defaults());
    }

    /**
     * Opens a context and its devices.
     *
     * @throws RdmaException if a named device or the network cannot be used
     */
    public static Context open(ContextOptions options) {
        return new Context(
                options,
                Platform.real(),
                new Adapters(
                        options.device(),
                        options.path(),
                        options.network().map(DataNetwork::parse).orElse(null)));
    }

    public ContextOptions options() {
        return options;
    }

    /**
     * Returns this host's address in the {@link ContextOptions#network}, if one is set. A program on the verbs passes it
     * to {@code Device.open}.
     */
    public Optional<InetAddress> networkAddress() {
        return Optional.ofNullable(contextState.adapters.networkAddress());
    }

    /**
     * Takes a zero-filled buffer from the pool. Close the lease to return the buffer.
     *
     * @throws RdmaException of kind {@code EXHAUSTED} if the pool has no room
     */
    public Lease lease(long bytes) {
        return zeroed(leaseUnzeroed(bytes));
    }

    /** Like {@link #lease}, but returns null while the pool has no room. Finished sends make room. */
    public @Nullable Lease tryLease(long bytes) {
        Lease lease = tryLeaseUnzeroed(bytes);
        return lease == null ? null : zeroed(lease);
    }

    private static Lease zeroed(Lease lease) {
        lease.segment().fill((byte) 0);
        return lease;
    }

    /**
     * Like {@link #lease}, but skips the zero-filling. The buffer holds whatever its last user left there, which may be
     * another peer's data, so overwrite every byte that you send or expose.
     */
    public Lease leaseUnzeroed(long bytes) {
        Lease lease = tryLeaseUnzeroed(bytes);
        if (lease != null) return lease;
        throw exhausted(bytes);
    }

    /** Like {@link #leaseUnzeroed}, but returns null while the pool has no room. */
    public @Nullable Lease tryLeaseUnzeroed(long bytes) {
        if (bytes < 0) throw new IllegalArgumentException("A lease cannot have " + bytes + " bytes.");
        if (bytes > contextState.leases.capacity()) throw exhausted(bytes);
        Block block = contextState.leases.tryLease(bytes);
        return block == null ? null : new Lease(contextState, block, 0, bytes);
    }

    private RdmaException exhausted(long bytes) {
        return new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "Cannot lease %s: leases get %s of the pool's %s, and %s are taken. Close some, or raise poolBytes (VERBENA_POOL_BYTES)."
                        .formatted(
                                ByteSizes.format(bytes),
                                ByteSizes.format(contextState.leases.capacity()),
                                ByteSizes.format(options.poolBytes()),
                                ByteSizes.format(contextState.leases.leasedBytes())));
    }

    /**
     * Registers the caller's own native memory as a lease, which does not count towards the pool's cap. The segment's
     * arena cannot close until the lease is closed and the transports have finished with the memory. Registering is
     * slow, so keep the lease and send {@link Lease#slice}s of it.
     *
     * @throws IllegalArgumentException for a heap, confined or empty segment
     */
    public Lease register(MemorySegment segment) {
        return new Lease(contextState, contextState.leases.register(segment), 0, segment.byteSize());
    }

    /** Returns the pool's counters: {@code pool.leased_bytes}, {@code .mapped_bytes}, {@code .max_bytes} and {@code .shortages}. */
    public Counters counters() {
        return ContextState.COUNTERS.of(contextState);
    }

    /**
     * Calls {@code watcher} with each group of this context's counters and the name of the group's source. The sources
     * {@code context}, {@code shm}, {@code nic}, {@code tcp} and {@code udp} are reported at once. The sources {@code messaging},
     * {@code memory}, {@code multirail} and {@code stream} are reported when that transport is first opened, on the
     * thread that opens it. A group sums over all endpoints or connections, including those that have ended. A source
     * may have several groups.
     */
    public void watchCounters(BiConsumer<String, Counters> watcher) {
        contextState.counterRegistry.watch(watcher);
    }

    /**
     * Calls {@code watcher} with the nanoseconds that each request of a blocking peer or a request client has taken, however
     * it has ended. The watcher runs on the caller's thread, or on the one that completes the future, so it should be quick.
     *
     * @return the action that removes the watcher
     */
    public Runnable watchRequestLatency(LongConsumer watcher) {
        return contextState.requestLatency.add(watcher);
    }

    /**
     * Closes the endpoints that are still open, and then the devices. No other thread may be polling those endpoints.
     * Each endpoint first delivers the data that it has accepted. The pool's memory is freed when the last lease is
     * closed.
     *
     * @throws RdmaException if an endpoint could not deliver some data and has no other way to report that. The context
     *     is still closed.
     */
    @Override
    public void close() {
        contextState.close();
    }

    /** Like {@link #close}, but aborts the endpoints, so data in flight may be lost. */
    public void abort() {
        contextState.abort();
    }
}
