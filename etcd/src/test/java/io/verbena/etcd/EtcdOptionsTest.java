package io.verbena.etcd;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class EtcdOptionsTest {
    @Test
    void aMistakeIsNamed() {
        assertThatThrownBy(() -> EtcdOptions.builder("/a", List.of("localhost:2379")))
                .hasMessageContaining("http://10.0.0.1:2379");
        assertThatThrownBy(() -> EtcdOptions.builder("/a", List.of())).hasMessageContaining("at least one");
        assertThatThrownBy(() -> EtcdOptions.builder("/a", List.of("http://a:1", "https://b:1")))
                .hasMessageContaining("all with https");
        assertThatThrownBy(
                        EtcdOptions.builder("/a", List.of("http://[::1]:1")).trustedCertificates(Path.of("x"))::build)
                .hasMessageContaining("https://");
    }
}
