package io.verbena.examples.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs each recipe in namespaces whose {@code resolv.conf} names the test's own DNS server, so the frameworks resolve
 * the host as they would in production.
 */
@Tag("system")
class RecipesTest {
    private static final String ASKED_BY_NETTY = "DNS: asked from a Verbena event loop";
    private static final String SCRIPT = """
            ip link set lo up
            echo 'nameserver 127.0.0.1' >resolv.conf
            echo 'hosts: files dns' >nsswitch.conf
            for file in resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
            exec "$@"
            """;

    @TempDir
    Path folder;

    private List<String> run(String recipe, String... jvmOptions) throws InterruptedException {
        List<String> java = new ArrayList<>(ChildProcess.javaCommand(RecipeProcess.class, recipe));
        java.addAll(1, List.of(jvmOptions));
        var command = new ProcessBuilder(
                ChildProcess.under(List.of("unshare", "--net", "--mount", "sh", "-ec", SCRIPT, "-"), java));
        try (ChildProcess child = ChildProcess.start(command.directory(folder.toFile()))) {
            child.awaitSuccess();
            assertThat(child.errors()).noneMatch(line -> line.matches(".*(Exception|Unknown channel option).*"));
            return child.output();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"reactor", "vertx"})
    void anHttpClientFindsItsServerByNameAndBothGetShm(String recipe) throws InterruptedException {
        assertThat(run(recipe)).containsOnly(ASKED_BY_NETTY, "server: shm", "client: shm", "Hello, RDMA");
    }

    @Test
    void lettuceGetsShmToAVerbenaServerAlsoWhenItConnectsAgain() throws InterruptedException {
        assertThat(run("lettuce-verbena"))
                .containsOnly(ASKED_BY_NETTY, "client: shm", "Hello, RDMA")
                .endsWith("client: shm", "client: shm", "Hello, RDMA");
    }

    @Test
    void lettuceGetsPlainTcpToRedis() throws InterruptedException {
        assertThat(run("lettuce-redis"))
                .containsOnly(ASKED_BY_NETTY, "client: tcp (the server is plain TCP)", "Hello, RDMA");
    }

    @Test
    void aFlightClientFindsItsServerByNameAndBothGetShm() throws InterruptedException {
        assertThat(run("flight", "--add-opens=java.base/java.nio=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"))
                .startsWith("DNS: asked by the system")
                .endsWith("The sum is 500000500000", "connected: shm", "connected: shm");
    }
}
