package io.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.examples.brpc.BrpcClient;
import io.verbena.examples.brpc.BrpcServer;
import io.verbena.examples.parameters.Demo;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Device;
import java.io.ByteArrayOutputStream;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ExamplesTest {

    @TempDir
    Path folder;

    @Test
    void helloVerbsRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(HelloVerbs.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("Hello, RDMA");
            assertThat(child.errors()).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "udp"})
    void theConnectionManagerExampleRunsInTwoProcesses(String kind) throws InterruptedException {
        // Only one udp device can have port 4791 at an address, so each test JVM has an address of its own.
        long pid = ProcessHandle.current().pid();
        String host = "127.%d.%d.1".formatted(1 + (pid >> 8) % 254, pid & 0xFF);
        String device = kind.equals("udp") ? "udp:" + host : kind;
        try (ChildProcess server = ChildProcess.java(HelloConnectionManager.class, "server", device, host, "0");
                ChildProcess client = ChildProcess.java(
                        HelloConnectionManager.class, "client", kind, host, server.awaitOutput("listening on port "))) {
            assertThat(client.awaitSuccess().output()).containsExactly("delivered");
            assertThat(server.awaitSuccess().output()).endsWith("Hello, RDMA");
        }
    }

    @Test
    void theBrpcClientCallsTheBrpcServerOverRdma() throws InterruptedException {
        List<String> onUdp = List.of("env", "VERBENA_DEVICE=udp");
        try (ChildProcess server = ChildProcess.start(
                        ChildProcess.under(onUdp, ChildProcess.javaCommand(BrpcServer.class, "127.0.0.1", "0")));
                ChildProcess client = ChildProcess.start(ChildProcess.under(
                        onUdp,
                        ChildProcess.javaCommand(
                                BrpcClient.class, "127.0.0.1", server.awaitOutput("listening on port "))))) {
            assertThat(client.awaitSuccess().output()).containsExactly("7 calls were answered by udp");
            assertThat(server.awaitSuccess().output()).endsWith("path: udp", "7 calls");
        }
    }

    @Test
    void theMessagingExamplesRun() throws InterruptedException {
        try (ChildProcess hello = ChildProcess.java(HelloMessaging.class);
                ChildProcess echo = ChildProcess.java(PolledEcho.class)) {
            assertThat(hello.awaitSuccess().output()).containsExactly("Hello, RDMA by shm");
            assertThat(echo.awaitSuccess().output()).containsExactly("Echoed [1048576]");
            assertThat(List.of(hello, echo)).allMatch(child -> child.errors().isEmpty());
        }
    }

    @Test
    void helloRequestsRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(HelloRequests.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("Hello, RDMA");
            assertThat(child.errors()).isEmpty();
        }
    }

    @Test
    void helloNettyRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(HelloNetty.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("Hello, RDMA", "path: shm");
        }
    }

    @Test
    void fastPathsRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(FastPaths.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("The price is 42", "The counter was 7");
            assertThat(child.errors()).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "udp"})
    void theParameterServerCarriesOnAfterAServerIsKilled(String device) throws InterruptedException {
        var command = new ProcessBuilder(ChildProcess.javaCommand(Demo.class));
        command.environment().put("VERBENA_DEVICE", device);
        try (ChildProcess demo = ChildProcess.start(command)) {
            assertThat(demo.awaitSuccess().output())
                    .contains(
                            "killed server 1",
                            "trainer 2: rejoined server 1",
                            "trainer 3: rejoined server 1",
                            "trainer 2: every row is right",
                            "trainer 3: every row is right");
            assertThat(demo.errors()).isEmpty();
        }
    }

    @Test
    void theStreamAndGrpcExamplesRun() throws InterruptedException {
        try (ChildProcess streams = ChildProcess.java(HelloStreams.class);
                ChildProcess grpc = ChildProcess.java(HelloGrpc.class)) {
            assertThat(streams.awaitSuccess().output()).containsExactly("Hello, RDMA by shm");
            assertThat(grpc.awaitSuccess().output())
                    .containsExactly("Hello, RDMA", "R, D", "The server saw the cancellation", "DEADLINE_EXCEEDED");
        }
    }

    @Test
    void theMultirailAndMemoryExamplesRun() throws InterruptedException {
        try (ChildProcess multirail = ChildProcess.java(HelloMultirail.class);
                ChildProcess memory = ChildProcess.java(HelloMemory.class)) {
            assertThat(multirail.awaitSuccess().output()).containsExactly("1048576 bytes begin with Hello, RDMA");
            assertThat(memory.awaitSuccess().output()).containsExactly("Hello, RDMA");
        }
    }

    @Test
    void aTransferOutlivesARail() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(TwoRails.class)) {
            assertThat(child.awaitSuccess().output())
                    .startsWith("All 16777216 bytes have arrived")
                    .anyMatch(line -> line.startsWith("sim1 to 10.0.0.4 is down"));
        }
    }

    @Test
    void badNetworksRuns() throws InterruptedException {
        try (ChildProcess child = ChildProcess.java(BadNetworks.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("Every seed counted to 50");
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {HelloVerbs.class, HelloMessaging.class, HelloStreams.class})
    void anExampleRunsWithVerbenaOnTheModulePath(Class<?> example) throws Exception {
        try (ChildProcess child = ChildProcess.start(List.of(
                ChildProcess.javaExecutable(),
                "--module-path",
                locationOf(Device.class),
                "--add-modules",
                "io.verbena",
                "--enable-native-access=io.verbena",
                "--illegal-native-access=deny",
                "-cp",
                locationOf(HelloVerbs.class),
                example.getName()))) {
            assertThat(child.awaitSuccess().output()).singleElement().asString().startsWith("Hello, RDMA");
        }
    }

    @Test
    void aReadCompilesOnAnRcPairAndOnNoOther() throws Exception {
        String body = "pair.tryRead(1, region, 0, 8, remote, 0); pair.newSendBatch(1).read(1, remote, 0);";

        assertThat(compileErrors("RcQueuePair", body)).isEmpty();
        assertThat(compileErrors("UcQueuePair", body)).contains("tryRead", "method read", "2 errors");
        assertThat(compileErrors("UdQueuePair", body)).contains("tryRead", "method read", "2 errors");
    }

    private String compileErrors(String pairType, String body) throws Exception {
        String source =
                "import io.verbena.verbs.*; class Use { void use(%s pair, Region region, RemoteRegion remote) { %s } }"
                        .formatted(pairType, body);
        Path file = Files.writeString(folder.resolve("Use.java"), source);
        var errors = new ByteArrayOutputStream();
        ToolProvider.getSystemJavaCompiler()
                .run(null, null, errors, "-cp", System.getProperty("java.class.path"), file.toString());
        return errors.toString(StandardCharsets.UTF_8);
    }

    private static String locationOf(Class<?> type) throws URISyntaxException {
        return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI())
                .toString();
    }
}
