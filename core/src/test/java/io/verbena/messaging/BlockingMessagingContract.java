package io.verbena.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.verbena.base.RdmaException;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BooleanSupplier;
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
    static final String HOST = "127.0.0.1";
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
        return BlockingEndpoint.open(context(context), options.build());
    }

    final Context context(ContextOptions.Builder options) {
        contexts.add(bed.newContext(options));
        return contexts.getLast();
    }

    final RequestServer serve(EndpointOptions.Builder options, int port, RequestHandler handler) {
        return RequestServer.start(
                context(Testbed.options()),
                options.build(),
                new InetSocketAddress(InetAddress.getLoopbackAddress(), port),
                handler);
    }

    final RequestClient clientOf(int port) {
        return RequestClient.open(blocking(Node.options()), HOST, port);
    }

    static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    /** Returns the message's text, and closes it. */
    static String textOf(ReceivedMessage message) {
        try (message) {
            return new String(message.toByteArray(), UTF_8);
        }
    }

    static RdmaException failureOf(CompletableFuture<?> future) {
        return (RdmaException)
                catchThrowableOfType(CompletionException.class, future::join).getCause();
    }

    /** Waits for a condition that other threads bring about, and that wakes nobody. */
    static void eventually(BooleanSupplier condition) throws InterruptedException {
        for (long start = System.nanoTime(); !condition.getAsBoolean(); Thread.sleep(1))
            assertThat(System.nanoTime() - start).as("the wait").isLessThan(PATIENCE.toNanos());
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
