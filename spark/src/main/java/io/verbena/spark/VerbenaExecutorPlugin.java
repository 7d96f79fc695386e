package io.verbena.spark;

import com.codahale.metrics.Gauge;
import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An executor's half of the plug-in. It opens the {@link ShuffleEndpoint}, or logs why RDMA is not used. */
final class VerbenaExecutorPlugin implements ExecutorPlugin {
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);

    private volatile @Nullable ShuffleEndpoint shuffleEndpoint;

    @Override
    public void init(PluginContext plugin, Map<String, String> fromDriver) {
        var settings = new ShuffleSettings(plugin.conf());
        boolean isLocal = plugin.executorID().equals("driver");
        // An unusable secret must fail the executor and not cause a fallback, so this check is outside the try.
        if (!isLocal) settings.checkSecret(System.getenv());
        Optional<String> disabledReason = isLocal
                ? Optional.of("in local mode there is no other executor to fetch from")
                : settings.disabledReason();
        try {
            disabledReason.ifPresentOrElse(VerbenaExecutorPlugin::logDisabled, () -> open(plugin, settings));
        } catch (RdmaException | IllegalArgumentException unusable) {
            logDisabled(String.valueOf(unusable.getMessage()));
        }
    }

    private static void logDisabled(String reason) {
        LOG.warn("The shuffle goes by Spark's own path: {}", reason);
    }

    private void open(PluginContext plugin, ShuffleSettings settings) {
        SparkEnv spark = SparkEnv.get();
        SecurityManager security = spark.securityManager();
        ContextOptions.Builder options = settings.options();
        if (security.isAuthenticationEnabled()) options.secret(Secret.of(security.getSecretKey()));
        ShuffleEndpoint opened = ShuffleEndpoint.open(
                plugin.executorID(),
                spark.blockManager().blockManagerId().host(),
                options.build(),
                settings,
                new ExecutorDirectory(request -> ask(plugin, request)),
                spark.blockManager()::getLocalBlockData);
        Counters counters = opened.counters();
        for (String name : counters.snapshot().keySet()) {
            plugin.metricRegistry().<Gauge<Long>>register(name, () -> counters.get(name));
        }
        shuffleEndpoint = opened;
    }

    private static String[] ask(PluginContext plugin, String[] request) throws IOException {
        try {
            return (String[]) plugin.ask(request);
        } catch (Exception failure) {
            if (failure instanceof InterruptedException) Thread.currentThread().interrupt();
            throw new IOException("The driver did not say where the executors are: " + failure, failure);
        }
    }

    /** Spark creates the shuffle manager after the plug-ins, so the manager can be given the endpoint only now. */
    @Override
    @SuppressWarnings("deprecation") // Spark 4.2 has no other way to the manager.
    public void onTaskStart() {
        ShuffleEndpoint opened = shuffleEndpoint;
        if (opened != null) ((VerbenaShuffleManager) SparkEnv.get().shuffleManager()).use(opened);
    }

    @Override
    public void shutdown() {
        ShuffleEndpoint opened = shuffleEndpoint;
        if (opened != null) opened.close();
    }
}
