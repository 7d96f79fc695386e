package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.messaging.RequestServer;

/** Greets whoever calls. The argument is the TCP port to listen on. */
final class GreetingServer {
    public static void main(String[] arguments) {
        RequestServer server = RequestServer.start(Integer.parseInt(arguments[0]), request -> {
            String name = new String(request.toByteArray(), UTF_8);
            return ("Hello, " + name).getBytes(UTF_8);
        });
        // On Ctrl-C or SIGTERM, the server first answers the requests that have arrived.
        Runtime.getRuntime().addShutdownHook(new Thread(server::close));
        System.out.println("listening on port " + server.address().getPort());
        server.ended().join(); // The server's threads are daemons, so main has to wait.
    }
}
