package io.verbena.bench;

import io.verbena.base.RdmaException;
import io.verbena.messaging.Draft;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;

/** Prints the heap bytes that two polled endpoints allocate per message, over small, large and leased messages. */
public final class MessagingAllocationBenchmark implements EndpointHandler {
    private static final int MESSAGES_PER_ITERATION = 12;
    private static final int ITERATIONS = 20_000;

    private long results;

    private MessagingAllocationBenchmark() {}

    public static void main(String[] arguments) {
        ContextOptions options = ContextOptions.builder().device(arguments[1]).build();
        var handler = new MessagingAllocationBenchmark();
        try (Context first = Context.open(options);
                Context second = Context.open(options);
                Endpoint near = Endpoint.open(first, handler);
                Endpoint far = Endpoint.open(second, handler);
                Lease lease = first.lease(20_000)) {
            Peer peer = near.connect(far.address());
            MemorySegment ordinary = MemorySegment.ofArray(new byte[20_000]);
            byte[] small = new byte[8];
            var draft = new Draft();
            double bytes = AllocationMeter.bytesPerIteration(ITERATIONS, iterations -> {
                for (int iteration = 0; iteration < iterations; iteration++) {
                    long end = handler.results + MESSAGES_PER_ITERATION;
                    for (int i = 0; i < 8; i++) peer.trySend(small);
                    peer.trySend(lease);
                    peer.trySend(ordinary, 0, 4000);
                    peer.trySend(ordinary);
                    peer.trySend(
                            draft.clear().id(iteration, 0).add(ordinary, 0, 16).add(lease));
                    while (handler.results < end) {
                        near.poll();
                        far.poll();
                    }
                }
            });
            System.out.println(bytes / MESSAGES_PER_ITERATION);
        }
    }

    @Override
    public void onMessage(Message message) {}

    @Override
    public void onSent(Peer peer, long handle) {
        results++;
    }

    @Override
    public void onSendFailed(Peer peer, long handle, RdmaException failure) {
        throw failure;
    }
}
