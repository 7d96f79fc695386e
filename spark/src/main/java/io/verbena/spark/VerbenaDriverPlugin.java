package io.verbena.spark;

import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;

/**
 * The driver's half of the plug-in. It checks the settings before any executor starts, and stores the executors'
 * addresses.
 */
final class VerbenaDriverPlugin implements DriverPlugin {
    private final ExecutorDirectory.Registry registry = new ExecutorDirectory.Registry();

    @Override
    public Map<String, String> init(SparkContext spark, PluginContext plugin) {
        ShuffleSettings.checkVersion(spark.version());
        var settings = new ShuffleSettings(plugin.conf());
        settings.checkInstalled();
        var _ = settings.options();
        if (!spark.isLocal()) {
            settings.checkSecret(System.getenv());
            settings.checkExecutorSecrets();
        }
        spark.addSparkListener(new SparkListener() {
            @Override
            public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
                registry.forget(event.executorId());
            }
        });
        return Map.of();
    }

    @Override
    public Object receive(Object message) {
        return registry.answer((String[]) message);
    }
}
