package io.verbena.faults;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Context;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** Keeps many requests in flight at once, so that a fault hits requests in every state. */
final class MessagingLoad extends EchoLoad {
    private final BlockingEndpoint client;
    private final int otherPort;

    MessagingLoad(Context context, int port, int otherPort) {
        super("messaging on " + context.options().device());
        this.client = BlockingEndpoint.open(context);
        this.otherPort = otherPort;
        BlockingEndpoint server = BlockingEndpoint.open(context);
        server.listen(port);
        inBackground(() -> {
            while (true) server.receive(PATIENCE).ifPresent(request -> inBackground(() -> echo(request)));
        });
    }

    private static void echo(ReceivedMessage request) throws InterruptedException {
        try (request) {
            request.reply(request.toDraft(), PATIENCE);
        }
    }

    @Override
    void runConnection() throws IOException, InterruptedException {
        try (BlockingPeer peer = client.connect("127.0.0.1", otherPort)) {
            List<CompletableFuture<?>> checks = new ArrayList<>();
            for (int index = 0; index < EXCHANGES_PER_CONNECTION; index++) {
                byte[] sent = payload(index);
                checks.add(peer.requestAsync(sent, PATIENCE).thenAccept(reply -> {
                    try (reply) {
                        check(sent, reply.toByteArray());
                    }
                }));
            }
            for (CompletableFuture<?> check : checks) await(check);
        }
    }

    private static void await(CompletableFuture<?> check) throws InterruptedException {
        try {
            check.get();
        } catch (ExecutionException failure) {
            if (failure.getCause() instanceof RdmaException broken) throw broken;
            throw new AssertionError(failure);
        }
    }
}
