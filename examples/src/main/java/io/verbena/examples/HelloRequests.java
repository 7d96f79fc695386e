package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.messaging.RequestClient;
import io.verbena.messaging.RequestHandler;
import io.verbena.messaging.RequestServer;
import java.net.InetAddress;
import java.time.Duration;

/** A server and its client, which could as well be in two processes or on two hosts. */
public final class HelloRequests {
    private HelloRequests() {}

    public static void main(String[] arguments) throws Exception {
        RequestHandler greeter = request -> ("Hello, " + new String(request.toByteArray(), UTF_8)).getBytes(UTF_8);
        try (RequestServer server = RequestServer.start(0, greeter);
                RequestClient client =
                        RequestClient.open("localhost", server.address().getPort());
                ReceivedMessage reply = client.request("RDMA".getBytes(UTF_8), Duration.ofSeconds(10))) {
            System.out.println(new String(reply.toByteArray(), UTF_8));
        }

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
            client.request(new byte[0], Duration.ofSeconds(10)).close();
        } catch (RdmaException refused) {
            System.out.println(refused.kind());
        }
    }
}
