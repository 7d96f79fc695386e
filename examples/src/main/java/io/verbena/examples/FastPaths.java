package io.verbena.examples;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.Outcome;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.Peer;
import io.verbena.messaging.SendClaim;
import io.verbena.transport.Context;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** The two quickest calls on one host: a message that is written in place, and an atomic that ends within its call. */
public final class FastPaths {
    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    private FastPaths() {}

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context = Context.open()) {
            System.out.println("The price is " + sendInPlace(context, 42));
            System.out.println("The counter was " + increment(context));
        }
    }

    private static long sendInPlace(Context context, long price) throws InterruptedException {
        List<Long> prices = new ArrayList<>();
        try (Endpoint endpoint =
                Endpoint.open(context, message -> prices.add(message.segment().get(JAVA_LONG, 0)))) {
            Peer self = endpoint.connect(endpoint.address());
            while (!tryQuote(self, price)) endpoint.await(TIMEOUT);
            while (prices.isEmpty() && !self.state().hasEnded()) endpoint.await(TIMEOUT);
        }
        return prices.getFirst();
    }

    private static boolean tryQuote(Peer peer, long price) {
        SendClaim claim = peer.tryClaim(Long.BYTES);
        if (claim != null) {
            claim.buffer().set(JAVA_LONG, claim.offset(), price);
            claim.commit();
        }
        return claim != null;
    }

    private static long increment(Context context) throws InterruptedException {
        List<Long> oldValues = new ArrayList<>();
        LaneHandler handler = new LaneHandler() {
            @Override
            public void onAtomic(int node, long id, long oldValue) {
                oldValues.add(oldValue);
            }
        };
        Deployment alone = Deployment.builder("counter").clients(0).build();
        try (Coordinator coordinator = Coordinator.listen(context, 0);
                MemoryNode node = MemoryNode.join(
                        context,
                        alone,
                        0,
                        Coordinator.at(
                                context, "127.0.0.1", coordinator.address().getPort()));
                Lane lane = node.openLane(0)) {
            lane.awaitConnected(TIMEOUT);
            node.region().set(JAVA_LONG, 0, 7);
            long counter = GlobalAddress.of(0, 0);
            long id = 1;

            Outcome outcome;
            while ((outcome = lane.fetchAndAdd(id, counter, 1)) == Outcome.FULL) lane.poll(handler, 16);
            if (outcome == Outcome.DONE) handler.onAtomic(GlobalAddress.node(counter), id, lane.oldValue());

            while (oldValues.isEmpty()) lane.await(handler, 16, TIMEOUT);
        }
        return oldValues.getFirst();
    }
}
