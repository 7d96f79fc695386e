package io.verbena.spark;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.EndpointOptions;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.function.Function;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's messaging endpoint, through which it serves its own blocks and fetches those of others. */
final class ShuffleEndpoint implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);
    private static final EndpointOptions OPTIONS = EndpointOptions.builder()
            .maxMessageBytes(ShuffleProtocol.MAX_MESSAGE_BYTES)
            .maxPeers(ExecutorConnections.MAX_EXECUTORS)
            .build();

    final Context context;
    final Duration timeout;
    final TransportConf transport;
    final ExecutorConnections connections;
    final ShuffleCounters counters;

    private final BlockingEndpoint endpoint;
    private final BlockServer server;

    private ShuffleEndpoint(
            String executor,
            Context context,
            ShuffleSettings settings,
            ExecutorDirectory directory,
            Function<BlockId, ManagedBuffer> blocks) {
        this.context = context;
        this.timeout = settings.timeout();
        this.transport = settings.transport();
        this.endpoint = BlockingEndpoint.open(context, OPTIONS);
        this.counters = new ShuffleCounters(endpoint);
        this.connections = new ExecutorConnections(executor, endpoint, directory);
        this.server = new BlockServer(endpoint, blocks, timeout, counters);
    }

    /**
     * Opens the endpoint, publishes its address at the driver, and starts serving.
     *
     * @param blocks finds a block of this executor, or throws
     * @throws RdmaException if the device, the host's address or the driver is unavailable
     */
    static ShuffleEndpoint open(
            String executor,
            String host,
            ContextOptions options,
            ShuffleSettings settings,
            ExecutorDirectory directory,
            Function<BlockId, ManagedBuffer> blocks) {
        Context context = Context.open(options);
        try {
            var shuffleEndpoint = new ShuffleEndpoint(executor, context, settings, directory, blocks);
            // Peers connect by TCP first, which picks the right address on a host that has several.
            int port = shuffleEndpoint
                    .endpoint
                    .listen(new InetSocketAddress(host, 0))
                    .getPort();
            directory.publish(
                    executor,
                    new ExecutorDirectory.ExecutorAddress(
                            host, port, shuffleEndpoint.endpoint.address().identity()));
            shuffleEndpoint.server.start();
            LOG.info(
                    "Serving the shuffle at {}:{} on device {}, with a pool of at most {}",
                    host,
                    port,
                    options.device(),
                    Utils.bytesToString(options.poolBytes()));
            return shuffleEndpoint;
        } catch (IOException failure) {
            context.abort();
            throw new RdmaException(RdmaException.Kind.UNAVAILABLE, String.valueOf(failure.getMessage()), failure);
        } catch (RuntimeException | Error failure) {
            context.abort();
            throw failure;
        }
    }

    Counters counters() {
        return counters.asCounters();
    }

    /**
     * Does not wait for peers, because they are being killed too when an application ends. A peer that lives on loses
     * its connection, and fetches the remaining blocks from Spark's own service.
     */
    @Override
    public void close() {
        server.stop();
        endpoint.peers().forEach(BlockingPeer::abort);
        context.abort();
    }
}
