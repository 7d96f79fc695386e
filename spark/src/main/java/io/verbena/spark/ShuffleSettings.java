package io.verbena.spark;

import io.verbena.transport.ContextOptions;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.SparkConf;
import org.apache.spark.network.netty.SparkTransportConf;
import org.apache.spark.network.util.TransportConf;
import scala.Option;

/**
 * Reads and checks the Spark settings that affect the plug-in. An invalid setting causes an
 * {@link IllegalArgumentException} that names it.
 */
record ShuffleSettings(SparkConf conf) {
    private static final String PREFIX = "spark.verbena.";
    private static final String DEVICE = PREFIX + "device";
    private static final String NETWORK = PREFIX + "network";
    private static final String MEMORY = PREFIX + "memory";
    private static final List<String> SECRET_VARIABLES = List.of("VERBENA_SECRET", "VERBENA_SECRET_FILE");
    private static final List<String> ENCRYPTION =
            List.of("spark.network.crypto.enabled", "spark.authenticate.enableSaslEncryption", "spark.ssl.rpc.enabled");

    /** The plug-in calls classes that are private to Spark, and that change with its minor releases. */
    static void checkVersion(String version) {
        if (version.startsWith("4.2.") || version.startsWith("4.3.")) return;
        throw new IllegalArgumentException(
                "Verbena's shuffle works with Spark 4.2 and 4.3, and this is %s. Use one of those, or take Verbena out of spark.shuffle.manager and spark.plugins."
                        .formatted(version));
    }

    void checkInstalled() {
        String manager = VerbenaShuffleManager.class.getName();
        String plugin = VerbenaPlugin.class.getName();
        if (!conf.get("spark.shuffle.manager", "").equals(manager)) {
            throw new IllegalArgumentException(
                    "Verbena's plug-in needs its shuffle manager. Set spark.shuffle.manager=" + manager);
        }
        String plugins = conf.get("spark.plugins", "") + "," + conf.get("spark.plugins.defaultList", "");
        if (Arrays.stream(plugins.split(",")).map(String::strip).noneMatch(plugin::equals)) {
            throw new IllegalArgumentException(
                    "Verbena's shuffle manager needs its plug-in. Set spark.plugins=" + plugin);
        }
    }

    /**
     * Checks the secret in these environment variables, if there is one. Spark's own service serves the same blocks,
     * and Spark's client takes over whenever RDMA fails, so Verbena's secret protects nothing unless Spark
     * authenticates too.
     */
    void checkSecret(Map<String, String> variables) {
        Map<String, String> secrets = new HashMap<>(variables);
        secrets.keySet().retainAll(SECRET_VARIABLES);
        if (ContextOptions.builder(secrets).build().secret().isPresent())
            requireAuthentication(String.join(" and ", secrets.keySet()));
    }

    /** Checks the executors' secret settings on the driver, which may be unable to read their secret files. */
    void checkExecutorSecrets() {
        for (String variable : SECRET_VARIABLES) {
            String key = "spark.executorEnv." + variable;
            if (!conf.contains(key)) continue;
            if (conf.get(key).isBlank())
                throw new IllegalArgumentException("Mend or unset %s: it is empty.".formatted(key));
            requireAuthentication(key);
        }
    }

    private void requireAuthentication(String setting) {
        if (isOn("spark.authenticate")) return;
        throw new IllegalArgumentException(
                "With %s alone, Spark's own path would serve and fetch the same blocks without a secret. Set spark.authenticate=true, which guards both paths, or unset it."
                        .formatted(setting));
    }

    /** Returns the reason why these settings rule out RDMA, or empty if they allow it. */
    Optional<String> disabledReason() {
        if (isOn("spark.shuffle.service.enabled")) {
            return Optional.of(
                    isOn("spark.shuffle.push.enabled")
                            ? "push-based shuffle keeps the blocks in an external service (spark.shuffle.push.enabled)"
                            : "an external service serves the blocks (spark.shuffle.service.enabled)");
        }
        if (isOn("spark.io.encryption.enabled")) return Optional.empty();
        return ENCRYPTION.stream()
                .filter(this::isOn)
                .findFirst()
                .map(
                        key -> key
                                + " is on, and RDMA would carry the blocks in the clear. Set spark.io.encryption.enabled=true to use it");
    }

    private boolean isOn(String key) {
        return conf.getBoolean(key, false);
    }

    /** Returns the context's options. Spark's settings override the {@code VERBENA_*} variables. */
    ContextOptions.Builder options() {
        for (var setting : conf.getAllWithPrefix(PREFIX)) {
            String key = PREFIX + setting._1();
            if (!List.of(DEVICE, NETWORK, MEMORY).contains(key)) {
                throw new IllegalArgumentException(
                        "There is no setting %s. Verbena has %s, %s and %s.".formatted(key, DEVICE, NETWORK, MEMORY));
            }
        }
        ContextOptions.Builder options = ContextOptions.builder();
        read(DEVICE, key -> options.device(conf.get(key).strip()));
        read(NETWORK, key -> options.network(conf.get(key).isBlank() ? null : conf.get(key)));
        read(MEMORY, key -> options.poolBytes(conf.getSizeAsBytes(key)));
        return options;
    }

    private void read(String key, Consumer<String> setter) {
        try {
            if (conf.contains(key)) setter.accept(key);
        } catch (IllegalArgumentException wrong) {
            throw new IllegalArgumentException(
                    "Mend or unset %s=%s: %s".formatted(key, conf.get(key), wrong.getMessage()), wrong);
        }
    }

    /** Returns how long a connected executor may take to answer a request. */
    Duration timeout() {
        return Duration.ofSeconds(conf.getTimeAsSeconds("spark.network.timeout", "120s"));
    }

    /** Returns the configuration that Spark needs to create its download files. */
    TransportConf transport() {
        return SparkTransportConf.fromSparkConf(conf, "shuffle", 0, Option.empty(), Option.empty());
    }
}
