package io.verbena.bench;

import io.verbena.bench.AgentBenchmark.Batch;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.util.Callback;

/**
 * Measures the JDK's {@code HttpClient} and Jetty as an {@link AgentBenchmark}. One caller gets 64 bytes, one request
 * after another, over HTTP/1.1 with keep-alive. The command is {@code SECONDS}.
 */
public final class AgentHttpBenchmark {
    private static final byte[] BODY = new byte[64];

    static {
        new SplittableRandom(0).nextBytes(BODY);
    }

    private AgentHttpBenchmark() {}

    public static void main(String[] arguments) throws Exception {
        AgentBenchmark.run(
                AgentHttpBenchmark.class, arguments, AgentHttpBenchmark::startJetty, AgentHttpBenchmark::connect);
    }

    private static String startJetty() throws Exception {
        var server = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        server.setHandler(new Handler.Abstract.NonBlocking() {
            @Override
            public boolean handle(Request request, Response response, Callback callback) {
                response.write(true, ByteBuffer.wrap(BODY), callback);
                return true;
            }
        });
        server.start();
        return server.getURI().toString();
    }

    private static AgentBenchmark.Client connect(String url) {
        HttpClient client =
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
        return _ -> new Batch(1, BODY.length, () -> {
            if (!Arrays.equals(client.send(request, BodyHandlers.ofByteArray()).body(), BODY))
                throw new IllegalStateException("A response is damaged.");
        });
    }
}
