package io.verbena.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.verbena.transport.ContextOptions;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ShuffleSettingsTest {
    private final SparkConf conf = new SparkConf(false);
    private final ShuffleSettings settings = new ShuffleSettings(conf);

    @Test
    void eachOfTheTwoSettingsIsAskedFor() {
        assertThatIllegalArgumentException()
                .isThrownBy(settings::checkInstalled)
                .withMessageEndingWith("Set spark.shuffle.manager=io.verbena.spark.VerbenaShuffleManager");
        conf.set("spark.shuffle.manager", "io.verbena.spark.VerbenaShuffleManager");
        assertThatIllegalArgumentException()
                .isThrownBy(settings::checkInstalled)
                .withMessageEndingWith("Set spark.plugins=io.verbena.spark.VerbenaPlugin");
        conf.set("spark.plugins", "org.example.Other, io.verbena.spark.VerbenaPlugin");
        settings.checkInstalled();
    }

    @ParameterizedTest
    @ValueSource(strings = {"3.5.1", "4.1.0", "4.30.0"})
    void anotherReleaseOfSparkIsRefused(String version) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ShuffleSettings.checkVersion(version))
                .withMessageContaining("works with Spark 4.2 and 4.3, and this is " + version);
    }

    @Test
    void theDeviceAndTheCapHaveDefaultsAndCanBeSet() {
        assertThat(settings.options().build())
                .returns("auto", ContextOptions::device)
                .returns(ContextOptions.defaults().poolBytes(), ContextOptions::poolBytes);
        conf.set("spark.verbena.device", "udp")
                .set("spark.verbena.memory", "64m")
                .set("spark.verbena.network", "eth1");
        assertThat(settings.options().build())
                .returns("udp", ContextOptions::device)
                .returns(Optional.of("eth1"), ContextOptions::network)
                .returns(64L << 20, ContextOptions::poolBytes);
    }

    @ParameterizedTest
    @CsvSource({
        "spark.verbena.memory, lots, Mend or unset spark.verbena.memory=lots",
        "spark.verbena.memory, 1k, Mend or unset spark.verbena.memory=1k",
        "spark.verbena.network, 10.8/16, Mend or unset spark.verbena.network=10.8/16",
        "spark.verbena.devise, shm, There is no setting spark.verbena.devise"
    })
    void aWrongSettingIsNamed(String key, String value, String complaint) {
        conf.set(key, value);
        assertThatIllegalArgumentException().isThrownBy(settings::options).withMessageStartingWith(complaint);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "spark.network.crypto.enabled",
                "spark.authenticate.enableSaslEncryption",
                "spark.ssl.rpc.enabled"
            })
    void networkEncryptionAllowsRdmaOnlyForEncryptedFiles(String key) {
        conf.set(key, "true");
        assertThat(settings.disabledReason().orElseThrow()).contains(key, "in the clear");
        conf.set("spark.io.encryption.enabled", "true");
        assertThat(settings.disabledReason()).isEmpty();
    }

    @Test
    void pushBasedShuffleIsAnObstacleOnceItHasItsService() {
        conf.set("spark.shuffle.push.enabled", "true");
        assertThat(settings.disabledReason()).isEmpty();
        conf.set("spark.shuffle.service.enabled", "true");
        assertThat(settings.disabledReason().orElseThrow()).startsWith("push-based shuffle");
    }

    @Test
    void aSecretThatSparksOwnPathWouldBypassIsRefused() {
        Map<String, String> variables =
                Map.of("VERBENA_SECRET", "sesame", "VERBENA_GID_INDEX", "not the secret's affair");
        settings.checkSecret(Map.of());
        settings.checkExecutorSecrets();
        conf.setExecutorEnv("VERBENA_SECRET_FILE", "/on/the/executors");

        assertThatIllegalArgumentException()
                .isThrownBy(() -> settings.checkSecret(variables))
                .withMessageContainingAll("VERBENA_SECRET", "spark.authenticate=true");
        assertThatIllegalArgumentException()
                .isThrownBy(settings::checkExecutorSecrets)
                .withMessageContainingAll("spark.executorEnv.VERBENA_SECRET_FILE", "spark.authenticate=true");

        conf.set("spark.authenticate", "true");
        settings.checkSecret(variables);
        settings.checkExecutorSecrets();
    }

    @ParameterizedTest
    @ValueSource(strings = {"VERBENA_SECRET", "VERBENA_SECRET_FILE"})
    void anEmptySecretIsRefusedOnTheDriverAndOnAnExecutor(String variable) {
        conf.set("spark.authenticate", "true").setExecutorEnv(variable, " ");

        assertThatIllegalArgumentException()
                .isThrownBy(settings::checkExecutorSecrets)
                .withMessageContaining(variable);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> settings.checkSecret(Map.of(variable, "")))
                .withMessageContaining(variable);
    }
}
