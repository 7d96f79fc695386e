package io.verbena.spark;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * The value for {@code spark.plugins}. It opens each executor's RDMA endpoint, and has the driver tell executors where
 * the others are. It needs {@link VerbenaShuffleManager}.
 */
public final class VerbenaPlugin implements SparkPlugin {
    /** Spark calls this. */
    public VerbenaPlugin() {}

    @Override
    public DriverPlugin driverPlugin() {
        return new VerbenaDriverPlugin();
    }

    @Override
    public ExecutorPlugin executorPlugin() {
        return new VerbenaExecutorPlugin();
    }
}
