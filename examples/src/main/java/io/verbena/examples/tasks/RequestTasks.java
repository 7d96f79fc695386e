package io.verbena.examples.tasks;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestHandler;
import io.verbena.messaging.RequestServer;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** What the manual does with request servers and their clients. */
final class RequestTasks {
    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    public static void main(String[] arguments) throws Exception {
        RequestHandler greeter = request -> ("Hello, " + new String(request.toByteArray(), UTF_8)).getBytes(UTF_8);
        refuseACaller(greeter);
        try (RequestServer server = RequestServer.start(0, greeter);
                RequestClient backend =
                        RequestClient.open("localhost", server.address().getPort())) {
            callWithoutBlocking(backend);
            passTheDeadlineOn(backend);
        }
        setOptions(greeter, 0);
    }

    private static void refuseACaller(RequestHandler greeter) throws InterruptedException {
        RequestHandler guarded = request -> {
            if (request.sender()
                    .remoteHost()
                    .filter(InetAddress::isSiteLocalAddress)
                    .isEmpty()) {
                request.replyError("only private addresses may call", Duration.ofSeconds(10));
                return null;
            }
            return greeter.handle(request);
        };
        try (RequestServer server = RequestServer.start(0, guarded);
                RequestClient client =
                        RequestClient.open("localhost", server.address().getPort())) {
            client.request(new byte[0], TIMEOUT).close();
        } catch (RdmaException refused) {
            System.out.println(refused.kind());
        }
    }

    private static void callWithoutBlocking(RequestClient client) {
        CompletableFuture<String> greeting = client.requestAsync("future".getBytes(UTF_8), Duration.ofSeconds(10))
                .thenApply(reply -> {
                    try (reply) {
                        return new String(reply.toByteArray(), UTF_8);
                    }
                });
        System.out.println(greeting.join());
    }

    private static void passTheDeadlineOn(RequestClient backend) throws InterruptedException {
        RequestHandler proxy = request -> {
            Duration timeLeft = request.timeLeft().orElse(Duration.ofSeconds(10));
            try (ReceivedMessage reply = backend.request(request.toDraft(), timeLeft)) {
                return reply.toByteArray();
            }
        };
        try (RequestServer server = RequestServer.start(0, proxy);
                RequestClient client =
                        RequestClient.open("localhost", server.address().getPort())) {
            greet(client, "proxy");
        }
    }

    private static void setOptions(RequestHandler greeter, int port) throws InterruptedException {
        ContextOptions shared =
                ContextOptions.builder().peerTimeout(Duration.ofSeconds(20)).build();
        EndpointOptions own = EndpointOptions.builder().maxHandlers(32).build();
        try (Context context = Context.open(shared);
                RequestServer server = RequestServer.start(context, own, new InetSocketAddress(port), greeter);
                BlockingEndpoint endpoint = BlockingEndpoint.open(context);
                RequestClient client = RequestClient.open(
                        endpoint, "localhost", server.address().getPort())) {
            greet(client, "options");
        }
    }

    private static void greet(RequestClient client, String name) throws InterruptedException {
        try (ReceivedMessage reply = client.request(name.getBytes(UTF_8), TIMEOUT)) {
            System.out.println(new String(reply.toByteArray(), UTF_8));
        }
    }
}
