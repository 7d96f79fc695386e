package io.verbena.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** The base of the contract suites of the blocking endpoint. After each test, every buffer must be back in the pool. */
@ParameterizedClass
@MethodSource("io.verbena.transport.Testbed$Kind#threaded")
@Tag("race")
abstract class BlockingMessagingContract {
    static final Duration PATIENCE = Testbed.PATIENCE;
    static final Duration BRIEFLY = Duration.ofMillis(100);
    static final int LARGE = MessagingContract.LARGE;

    @Parameter
    Testbed.Kind kind;

    Testbed bed;
    private final List<Context> contexts = new ArrayList<>();

    @BeforeEach
    final void openTestbed() {
        bed = new Testbed(kind);
    }

    final BlockingEndpoint blocking(EndpointOptions.Builder options) {
        return blocking(Testbed.options(), options);
    }

    final BlockingEndpoint blocking(ContextOptions.Builder context, EndpointOptions.Builder options) {
        contexts.add(bed.newContext(context));
        return BlockingEndpoint.open(contexts.getLast(), options.build());
    }

    /** Polls the node until it has connected. */
    final BlockingPeer connect(BlockingEndpoint from, Node to) {
        CompletableFuture<BlockingPeer> peer = from.connectAsync(to.endpoint.address());
        pollUntilDone(peer);
        bed.until(() -> !to.connected.isEmpty());
        return peer.join();
    }

    final void pollUntilDone(CompletableFuture<?> future) {
        var _ = future.whenComplete((_, _) -> bed.poller.wakeup());
        bed.until(future::isDone);
    }

    @AfterEach
    final void everyBufferComesBack() {
        try (Testbed _ = bed) {
            contexts.forEach(Context::abort);
        }
        assertThat(contexts).allMatch(context -> context.counters().get("pool.leased_bytes") == 0);
    }
}
