package io.verbena.provider.ibverbs;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Mtu;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.Route;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.NeighbourCache;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Has the kernel look up a peer's link-layer address on another thread, by making an address handle and dropping it. */
final class NeighbourResolver implements NeighbourCache.Resolver {
    /** Each dead peer takes a thread for a second. */
    private static final int MAX_THREADS = 64;

    private static final int SOME_QUEUE_PAIR = 2;

    private final ThreadPoolExecutor threads = new ThreadPoolExecutor(
            MAX_THREADS,
            MAX_THREADS,
            1,
            SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform().daemon().name("verbena-neighbour").factory(),
            new ThreadPoolExecutor.DiscardPolicy());
    private final IbverbsDevice device;

    NeighbourResolver(IbverbsDevice device) {
        this.device = device;
        threads.allowCoreThreadTimeOut(true);
    }

    @Override
    public void resolve(Route route, Consumer<@Nullable String> onDone) {
        threads.execute(() -> {
            String reason = null;
            try {
                if (device.features.hasUd()) makeAddressHandle(route);
                else connectTrialPair(route);
            } catch (SystemCallException failure) {
                // Any other failure is quick, so the real call can meet it and report it.
                if (IbverbsErrors.isUnreachable(failure))
                    reason =
                            IbverbsErrors.ofRoute(device.name(), route, failure).getMessage();
            } finally {
                onDone.accept(reason);
            }
        });
    }

    private void makeAddressHandle(Route route) {
        LibIbverbs library = device.library;
        long domain = library.create("ibv_alloc_pd", device.context, 0, 0, 0);
        try {
            library.destroy("ibv_destroy_ah", IbverbsDomain.createAddressHandle(library, domain, route));
        } finally {
            library.destroy("ibv_dealloc_pd", domain);
        }
    }

    /** A driver without UD has no address handles, but the step to RTR looks the peer up too. */
    private void connectTrialPair(Route route) {
        try (var pair = new TrialQueuePair(device.library, device.context, QueuePairType.RC)) {
            pair.modify(
                    QueuePairState.INIT,
                    QueuePairAttributes.builder()
                            .port(route.port())
                            .partitionKeyIndex(0)
                            .access());
            pair.modify(
                    QueuePairState.RTR,
                    QueuePairAttributes.builder()
                            .route(route)
                            .pathMtu(Mtu.MTU_1024)
                            .destinationQueuePair(SOME_QUEUE_PAIR)
                            .receivePsn(0)
                            .responderReadDepth(0)
                            .minRnrTimer(0));
        }
    }

    /** Waits for the lookups that have begun, because they use the device. The kernel ends each within a second. */
    void close() {
        threads.shutdownNow();
        threads.close();
    }
}
