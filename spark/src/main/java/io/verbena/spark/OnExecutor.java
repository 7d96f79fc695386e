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

/** An executor's half of the plug-in: it opens the {@link Station}, or says why not. */
final class OnExecutor implements ExecutorPlugin {
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);

    private volatile @Nullable Station station;

    @Override
    public void init(PluginContext plugin, Map<String, String> fromDriver) {
        var settings = new Settings(plugin.conf());
        boolean isLocal = plugin.executorID().equals("driver");
        // Outside the try, because going by Spark's own path is no answer to a secret that cannot be used.
        if (!isLocal) settings.checkSecret(System.getenv());
        Optional<String> obstacle =
                isLocal ? Optional.of("in local mode there is no other executor to fetch from") : settings.obstacle();
        try {
            obstacle.ifPresentOrElse(OnExecutor::stayOut, () -> open(plugin, settings));
        } catch (RdmaException | IllegalArgumentException unusable) {
            stayOut(String.valueOf(unusable.getMessage()));
        }
    }

    private static void stayOut(String reason) {
        LOG.warn("The shuffle goes by Spark's own path: {}", reason);
    }

    private void open(PluginContext plugin, Settings settings) {
        SparkEnv spark = SparkEnv.get();
        SecurityManager security = spark.securityManager();
        ContextOptions.Builder options = settings.options();
        if (security.isAuthenticationEnabled()) options.secret(Secret.of(security.getSecretKey()));
        Station opened = Station.open(
                plugin.executorID(),
                spark.blockManager().blockManagerId().host(),
                options.build(),
                settings,
                new Directory(question -> ask(plugin, question)),
                spark.blockManager()::getLocalBlockData);
        Counters counters = opened.counters();
        for (String name : counters.snapshot().keySet()) {
            plugin.metricRegistry().<Gauge<Long>>register(name, () -> counters.get(name));
        }
        station = opened;
    }

    private static String[] ask(PluginContext plugin, String[] question) throws IOException {
        try {
            return (String[]) plugin.ask(question);
        } catch (Exception failure) {
            if (failure instanceof InterruptedException) Thread.currentThread().interrupt();
            throw new IOException("The driver did not say where the executors are: " + failure, failure);
        }
    }

    /** Spark makes the shuffle manager after the plug-ins, so this is the first chance to meet it. */
    @Override
    public void onTaskStart() {
        Station opened = station;
        if (opened != null) ((VerbenaShuffleManager) SparkEnv.get().blockingShuffleManager()).use(opened);
    }

    @Override
    public void shutdown() {
        Station opened = station;
        if (opened != null) opened.close();
    }
}
