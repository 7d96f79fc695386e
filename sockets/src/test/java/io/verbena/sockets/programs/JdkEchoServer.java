package io.verbena.sockets.programs;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import javax.net.ssl.SSLContext;

/** Does what {@link JettyEchoServer} does, on the JDK's own server. */
final class JdkEchoServer {
    private JdkEchoServer() {}

    public static void main(String[] arguments) throws Exception {
        HttpServer server = arguments[0].equals("https") ? withTls() : HttpServer.create();
        server.bind(new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0), 0);
        server.createContext("/", JdkEchoServer::echo);
        server.start();
        System.out.printf(
                "listening at %s://127.0.0.1:%d/%n",
                arguments[0], server.getAddress().getPort());
    }

    private static HttpServer withTls() throws Exception {
        HttpsServer server = HttpsServer.create();
        server.setHttpsConfigurator(new HttpsConfigurator(SSLContext.getDefault()));
        return server;
    }

    private static void echo(HttpExchange exchange) throws IOException {
        try (exchange) {
            byte[] body = exchange.getRequestBody().readAllBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
        }
    }
}
