package io.verbena.sockets.programs;

import static io.verbena.sockets.programs.CounterAssertions.assertStayedOnTcp;
import static io.verbena.sockets.programs.CounterAssertions.assertUpgraded;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.verbena.testing.ChildProcess;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs Jetty, the JDK's HTTP server and clients, and curl, each in a process of its own. */
@Tag("slow")
final class HttpProgramsTest {
    private static final long ECHOED_BYTES = 2 * Payloads.BYTES_PER_PASS;

    private static LoopbackCertificate certificate;

    @BeforeAll
    static void createCertificate(@TempDir Path folder) throws Exception {
        certificate = LoopbackCertificate.create(folder);
    }

    static List<Arguments> programs() {
        return List.of(
                arguments(JettyEchoServer.class, HttpEchoClient.class, "http"),
                arguments(JettyEchoServer.class, HttpEchoClient.class, "https"),
                arguments(JdkEchoServer.class, HttpEchoClient.class, "http"),
                arguments(JdkEchoServer.class, UrlConnectionEchoClient.class, "https"));
    }

    @ParameterizedTest
    @MethodSource("programs")
    void withTheAgentAtBothEndsTheBytesLeaveTcp(Class<?> serverMain, Class<?> clientMain, String scheme)
            throws Exception {
        try (AgentProcess server = startWithAgent(serverMain, scheme);
                AgentProcess client = startWithAgent(clientMain, urlOf(server))) {
            ClientDriver.runUntilOffTcp(client);

            assertUpgraded(client.terminate(), ECHOED_BYTES);
            assertUpgraded(server.terminate(), ECHOED_BYTES);
        }
    }

    @Test
    void aClientWithTheAgentStaysOnTcpWithAPlainJetty() throws Exception {
        try (AgentProcess server = AgentProcess.withoutAgent(JettyEchoServer.class, "http");
                AgentProcess client = AgentProcess.withAgent(HttpEchoClient.class, urlOf(server))) {
            ClientDriver.runPass(client);

            Map<String, Long> counters = client.terminate();
            assertStayedOnTcp(counters, ECHOED_BYTES);
            assertThat(counters).containsEntry("connections.tcp.no_agent", 1L);
        }
    }

    @Tag("system")
    @ParameterizedTest
    @ValueSource(strings = {"http", "https"})
    void curlStaysOnTcpWithAJettyThatHasTheAgent(String scheme, @TempDir Path folder) throws Exception {
        List<byte[]> payloads = Payloads.of(0);
        try (AgentProcess server = startWithAgent(JettyEchoServer.class, scheme)) {
            String url = urlOf(server);
            // One curl makes all the requests, on one connection.
            List<String> command = new ArrayList<>(List.of("curl", "--disable", "--fail-early"));
            for (int i = 0; i < payloads.size(); i++) {
                if (i > 0) command.add("--next");
                command.addAll(curlPost(
                        url, Files.write(folder.resolve("sent" + i), payloads.get(i)), folder.resolve("received" + i)));
            }
            try (ChildProcess curl = ChildProcess.start(command)) {
                curl.awaitSuccess();
            }

            for (int i = 0; i < payloads.size(); i++)
                Payloads.check(Files.readAllBytes(folder.resolve("received" + i)), payloads.get(i));
            Map<String, Long> counters = server.terminate();
            assertStayedOnTcp(counters, ECHOED_BYTES);
            assertThat(counters).containsEntry("connections.tcp.not_asked", 1L);
        }
    }

    private static List<String> curlPost(String url, Path body, Path response) {
        return List.of(
                "--fail",
                "--noproxy",
                "*",
                "--cacert",
                certificate.pem().toString(),
                "--data-binary",
                "@" + body,
                "--output",
                response.toString(),
                url);
    }

    private static AgentProcess startWithAgent(Class<?> main, String argument) {
        return AgentProcess.start(/* hasAgent= */ true, certificate.jvmOptions(), main, argument);
    }

    private static String urlOf(AgentProcess server) throws InterruptedException {
        return server.child().awaitOutput("listening at ");
    }
}
