package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CoordinatorCommandTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    @Test
    void itServesOnlyThoseWhoKnowItsSecret(@TempDir Path folder) throws Exception {
        Path secret = Files.writeString(folder.resolve("secret"), "sesame\n");
        ContextOptions.Builder options = ContextOptions.builder(Map.of());
        try (ChildProcess coordinator = Cli.startProcess("coordinator --listen 127.0.0.1:0 --secret-file " + secret);
                Context stranger = Context.open(options.build());
                Context friend =
                        Context.open(options.secret(Secret.of("sesame")).build())) {
            int port = Cli.portOf(coordinator);
            Deployment alone = Deployment.builder("alone").clients(0).build();

            assertThatThrownBy(() -> MemoryNode.join(stranger, alone, 0, Coordinator.at(stranger, "127.0.0.1", port)))
                    .hasMessageContaining("needs a secret");
            MemoryNode node = MemoryNode.join(
                    friend,
                    alone,
                    0,
                    Coordinator.at(friend, "127.0.0.1", port),
                    NodeOptions.builder().joinTimeout(TIMEOUT).build());
            assertThat(node.path().device()).isEqualTo("shm");
            try (ChildProcess second = Cli.start("coordinator --listen 127.0.0.1:" + port)) {
                Cli.assertFails(second, 1, "Cannot listen");
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "0, false, 127.0.0.1:, 'loopback only, with no secret'",
        "0.0.0.0:0, false, , 'open to other hosts, with no secret'",
        "0, true, , 'open to other hosts: nodes that have the secret'"
    })
    void itSaysWhoCanJoin(String listen, boolean hasSecret, String bound, String notice, @TempDir Path folder)
            throws Exception {
        String flag = hasSecret ? " --secret-file " + Files.writeString(folder.resolve("secret"), "sesame") : "";
        try (ChildProcess coordinator = Cli.start("coordinator --listen " + listen + flag)) {
            assertThat(coordinator.awaitError("listening on "))
                    .matches(bound == null ? ".*(0\\.0\\.0\\.0|\\[::]):\\d+" : ".*" + bound + "\\d+");
            assertThat(coordinator.errors().getFirst()).startsWith(notice);
        }
    }

    @Test
    void anEmptyNameForTheSecretsFileIsAnError() throws Exception {
        try (ChildProcess coordinator = Cli.start("coordinator --listen 0 --secret-file=")) {
            Cli.assertFails(coordinator, 1, "secret's file is empty");
        }
    }
}
