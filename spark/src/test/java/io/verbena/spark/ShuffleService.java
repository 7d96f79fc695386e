package io.verbena.spark;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/** Spark's external shuffle service, on loopback in this process. */
final class ShuffleService implements AutoCloseable {
    static final String HOST = "127.0.0.1";
    static final TransportConf CONF =
            new TransportConf("shuffle", new MapConfigProvider(Map.of("spark.shuffle.io.maxRetries", "0")));

    final ExternalBlockHandler handler;
    private final TransportContext transport;
    private final TransportServer server;

    ShuffleService() throws IOException {
        handler = new ExternalBlockHandler(CONF, null);
        transport = new TransportContext(CONF, handler);
        server = transport.createServer(HOST, 0, List.of());
    }

    int port() {
        return server.getPort();
    }

    @Override
    public void close() {
        server.close();
        transport.close();
        handler.close();
    }
}
