package io.verbena.examples.frameworks;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.netty.VerbenaSocketChannel;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClient;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServer;
import io.vertx.core.net.impl.ConnectionBase;
import java.util.concurrent.TimeoutException;

/** An HTTP server and client of Vert.x. The argument is a name of this host. */
public final class HelloVertx {
    private HelloVertx() {}

    public static void main(String[] arguments) throws TimeoutException {
        Vertx vertx = Vertx.builder().withTransport(new VerbenaVertxTransport()).build();
        try {
            HttpServer server = vertx.createHttpServer()
                    .connectionHandler(connection -> printPath("server", connection))
                    .requestHandler(request -> request.response().end("Hello, RDMA"))
                    .listen(0)
                    .await(30, SECONDS);
            HttpClient client = vertx.httpClientBuilder()
                    .withConnectHandler(connection -> printPath("client", connection))
                    .build();
            System.out.println(client.request(HttpMethod.GET, server.actualPort(), arguments[0], "/")
                    .compose(request -> request.send().compose(HttpClientResponse::body))
                    .await(30, SECONDS));
            client.close().await(30, SECONDS);
        } finally {
            vertx.close().await(30, SECONDS);
        }
    }

    private static void printPath(String end, HttpConnection connection) {
        var channel = (VerbenaSocketChannel) ((ConnectionBase) connection).channel();
        System.out.println(end + ": " + channel.path().orElseThrow());
    }
}
