package io.verbena.spark;

import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;

/** The driver's half of the plug-in: it checks the settings before any executor starts, and keeps the register. */
final class OnDriver implements DriverPlugin {
    private final Directory.Register register = new Directory.Register();

    @Override
    public Map<String, String> init(SparkContext spark, PluginContext plugin) {
        Settings.checkVersion(spark.version());
        var settings = new Settings(plugin.conf());
        settings.checkInstalled();
        var _ = settings.options();
        if (!spark.isLocal()) {
            settings.checkSecret(System.getenv());
            settings.checkSecretOfExecutors();
        }
        spark.addSparkListener(new SparkListener() {
            @Override
            public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
                register.forget(event.executorId());
            }
        });
        return Map.of();
    }

    @Override
    public Object receive(Object message) {
        return register.answer((String[]) message);
    }
}
