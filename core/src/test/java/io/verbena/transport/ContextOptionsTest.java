package io.verbena.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.base.Fabric;
import io.verbena.provider.shm.ProcessResources;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ContextOptionsTest {
    @Test
    void variablesGiveTheDefaultsAndCodeOverridesThem(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("secret"), "sesame\r\n");
        ContextOptions options = ContextOptions.builder(Map.of(
                        "VERBENA_DEVICE",
                        " udp ",
                        "VERBENA_GID_INDEX",
                        "3",
                        "VERBENA_FABRIC",
                        "RoCE_v2",
                        "VERBENA_TRAFFIC_CLASS",
                        "0x6a",
                        "VERBENA_HOP_LIMIT",
                        "",
                        "VERBENA_SERVICE_LEVEL",
                        "2",
                        "VERBENA_POOL_BYTES",
                        "1.5 GiB",
                        "VERBENA_CONNECT_TIMEOUT",
                        "250ms",
                        "VERBENA_PEER_TIMEOUT",
                        "1.5",
                        "VERBENA_SECRET_FILE",
                        file.toString()))
                .serviceLevel(5)
                .build()
                .toBuilder()
                .build();

        assertThat(options.device()).isEqualTo("udp");
        assertThat(options.path().gidIndex()).hasValue(3);
        assertThat(ContextOptions.builder(Map.of("VERBENA_PARTITION_KEY_INDEX", " 2 ")).build().toBuilder()
                        .build()
                        .partitionKeyIndex())
                .isEqualTo(2);
        assertThat(options.path().fabric()).contains(Fabric.ROCE_V2);
        assertThat(List.of(options.trafficClass(), options.hopLimit(), options.serviceLevel()))
                .containsExactly(106, 64, 5);
        assertThat(options.poolBytes()).isEqualTo(3L << 29);
        assertThat(List.of(options.connectTimeout(), options.peerTimeout()))
                .containsExactly(Duration.ofMillis(250), Duration.ofMillis(1500));
        assertThat(options.secret().orElseThrow().sign(new byte[1]))
                .isEqualTo(Secret.of("sesame").sign(new byte[1]));
    }

    @ParameterizedTest
    @CsvSource({
        "POOL_BYTES, lots, 64KiB", "POOL_BYTES, 1k, must be from", "HOP_LIMIT, 256, 255", "PORT, -1, whole number",
        "PEER_TIMEOUT, soon, 500ms", "CONNECT_TIMEOUT, 0, 10 ms", "FABRIC, tin, roce_v2", "LOCAL_ADDRESS, here, here",
        "SECRET_FILE, /no/such/file, Cannot read", "SECRET_FILE, /dev/null, from 1 to", "SECRET_FILE, /dev/zero, 4096"
    })
    void aWrongVariableIsNamed(String name, String value, String hint) {
        assertThatThrownBy(() -> ContextOptions.builder(Map.of("VERBENA_" + name, value)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("VERBENA_" + name, hint);
    }

    @Test
    void aNamedDeviceThatIsMissingIsAnErrorAndLeavesNothingOpen() {
        List<String> before = ProcessResources.now();
        assertThatThrownBy(() ->
                        Context.open(Testbed.options().device("shm,mlx9_9").build()))
                .hasMessageContaining("mlx9_9");
        ProcessResources.awaitReturnTo(before);
    }

    private static byte[] signatureOf(Map<String, String> variables) {
        return ContextOptions.builder(variables).build().secret().orElseThrow().sign(new byte[1]);
    }

    @ParameterizedTest
    @CsvSource({"SECRET, ''", "SECRET, ' \t'", "SECRET, '\u00a0'", "SECRET_FILE, ''", "SECRET_FILE, ' '"})
    void aSecretVariableThatIsSetButEmptyIsAnError(String name, String value) {
        assertThatThrownBy(() -> ContextOptions.builder(Map.of("VERBENA_" + name, value)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("VERBENA_" + name + ":", "empty");
    }

    @ParameterizedTest
    @CsvSource({"UTF-8, false", "UTF-8, true", "UTF-16LE, true", "UTF-16BE, true"})
    void aSecretsFileIsReadAsEditorsSaveIt(Charset charset, boolean isMarked, @TempDir Path folder) throws IOException {
        String mark = isMarked ? "\ufeff" : "";
        Path file = folder.resolve("secret");
        Map<String, String> variables = Map.of("VERBENA_SECRET_FILE", file.toString());
        for (String end : List.of("", "\n", "\r\n", "\r", "\n\n")) {
            Files.write(file, (mark + "s\u00e9same" + end).getBytes(charset));
            assertThat(signatureOf(variables)).isEqualTo(signatureOf(Map.of("VERBENA_SECRET", "s\u00e9same")));

            for (String blank : List.of("", " \t ")) {
                Files.write(file, (mark + blank + end).getBytes(charset));
                assertThatThrownBy(() -> signatureOf(variables)).hasMessageContainingAll("only blanks", "openssl");
            }
        }
    }

    @Test
    void aBinarySecretKeepsItsBytes(@TempDir Path folder) throws IOException {
        byte[] bytes = {-1, -2, ' ', 0, -128};

        assertThat(Secret.read(Files.write(folder.resolve("secret"), bytes)).isSameAs(Secret.of(bytes)))
                .isTrue();
    }

    @Test
    void bothSecretVariablesMustAgree(@TempDir Path folder) throws IOException {
        String file = Files.writeString(folder.resolve("secret"), "sesame\n").toString();

        assertThat(signatureOf(Map.of("VERBENA_SECRET", "sesame", "VERBENA_SECRET_FILE", file)))
                .isNotEmpty();
        assertThatThrownBy(() -> signatureOf(Map.of("VERBENA_SECRET", "other", "VERBENA_SECRET_FILE", file)))
                .hasMessageContaining("different secrets");
    }
}
