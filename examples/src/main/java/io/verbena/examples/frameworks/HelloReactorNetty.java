package io.verbena.examples.frameworks;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.verbena.netty.VerbenaIoHandler;
import io.verbena.netty.VerbenaSocketChannel;
import java.time.Duration;
import reactor.core.publisher.Mono;
import reactor.netty.Connection;
import reactor.netty.DisposableServer;
import reactor.netty.http.client.HttpClient;
import reactor.netty.http.server.HttpServer;

/** An HTTP server and client of Reactor Netty. The argument is a name of this host. */
public final class HelloReactorNetty {
    private HelloReactorNetty() {}

    public static void main(String[] arguments) throws InterruptedException {
        EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, VerbenaIoHandler.newFactory());
        var loops = new VerbenaLoopResources(group);
        HttpServer server = HttpServer.create().runOn(loops, false);
        HttpClient client = HttpClient.create().runOn(loops, false);
        try {
            DisposableServer bound = server.doOnConnection(connection -> printPath("server", connection))
                    .handle((_, response) -> response.sendString(Mono.just("Hello, RDMA")))
                    .bindNow();
            System.out.println(client.doOnConnected(connection -> printPath("client", connection))
                    .get()
                    .uri("http://" + arguments[0] + ":" + bound.port())
                    .responseContent()
                    .aggregate()
                    .asString()
                    .block(Duration.ofSeconds(30)));
            bound.disposeNow();
        } finally {
            group.shutdownGracefully(0, 10, SECONDS).sync();
        }
    }

    private static void printPath(String end, Connection connection) {
        System.out.println(end + ": "
                + ((VerbenaSocketChannel) connection.channel()).path().orElseThrow());
    }
}
