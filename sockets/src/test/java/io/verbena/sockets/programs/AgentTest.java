package io.verbena.sockets.programs;

import static io.verbena.testing.SourceTree.ROOT;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.examples.HelloSockets;
import io.verbena.examples.SocketsAsLibrary;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.testing.ChildProcess;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The packaged agent under programs that know nothing of it, in processes that exit, stall and die. */
@Tag("slow")
class AgentTest {
    private static final Path AGENT = Path.of(System.getProperty("verbena.agent"));
    private static final String CONNECTION = "verbena-sockets: connection ";

    private final List<AgentProcess> processes = new ArrayList<>();
    private AgentProcess server;
    private AgentProcess client;

    @AfterEach
    void killAll() {
        processes.forEach(AgentProcess::close);
    }

    private AgentProcess start(List<String> wrapper, List<String> jvmOptions, Class<?> main, String... arguments) {
        processes.add(
                AgentProcess.of(ChildProcess.under(wrapper, AgentProcess.command(true, jvmOptions, main, arguments))));
        return processes.getLast();
    }

    private AgentProcess start(List<String> wrapper, String... arguments) {
        return start(wrapper, List.of(), SocketPrograms.class, arguments);
    }

    private static String ask(AgentProcess process, String command) throws Exception {
        process.child().println(command);
        return process.child().awaitOutput(command + " ");
    }

    private void exchange() throws Exception {
        server.child().println("exchange");
        assertThat(ask(client, "exchange")).isEqualTo("true");
        assertThat(server.child().awaitOutput("exchange ")).isEqualTo("true");
    }

    private void connect(List<String> serversWrapper, List<String> clientsWrapper, String host) throws Exception {
        server = start(serversWrapper, "server");
        client = start(clientsWrapper, "client", server.child().awaitOutput("listening on "), host);
        exchange();
    }

    private void connectUpgraded(String device) throws Exception {
        List<String> wrapper = List.of("env", "VERBENA_DEVICE=" + device);
        connect(wrapper, wrapper, "127.0.0.1");
        assertUpgraded(device.equals("auto") ? "shm" : device);
    }

    private void assertUpgraded(String device) throws InterruptedException {
        assertThat(client.child().awaitError(CONNECTION)).contains("upgraded to " + device);
        assertThat(server.child().awaitError(CONNECTION)).contains("upgraded to " + device);
    }

    @Test
    void theOneFlagIsEnoughAndPrintsOnlyItsOwnLines() throws Exception {
        connectUpgraded("auto");
        exchange();
        assertThat(client.terminate())
                .containsEntry("connections.upgraded", 1L)
                .extractingByKey("bytes.upgraded")
                .matches(bytes -> bytes >= 128 << 10);
        assertThat(client.child().errors()).hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({
        "auto,write-and-exit",
        "auto,write-and-halt",
        "auto,write-in-hook-and-exit",
        "udp,write-and-exit",
        "udp,write-in-hook-and-exit"
    })
    void whatIsWrittenJustBeforeTheExitArrivesAndThenTheEnd(String device, String command) throws Exception {
        connectUpgraded(device);
        client.child().println(command);
        // On shm the bytes outlive their writer, while a stream's writer waits for its reader.
        if (device.equals("auto")) client.child().awaitSuccess();
        assertThat(ask(server, "read")).isEqualTo(Integer.toString(SocketPrograms.LAST_BYTES));
        client.child().awaitSuccess();
    }

    @ParameterizedTest
    @CsvSource({"auto,0", "udp,failed: Connection reset"})
    void aPeersDeathEndsABlockedRead(String device, String outcome) throws Exception {
        connectUpgraded(device);
        server.child().println("read");
        server.child().awaitOutput("reading");
        client.child().kill();
        assertThat(server.child().awaitOutput("read ")).startsWith(outcome);
    }

    @ParameterizedTest
    @ValueSource(strings = {"auto", "udp"})
    void aPeersDeathEndsABlockedWrite(String device) throws Exception {
        connectUpgraded(device);
        assertThat(ask(server, "write")).isEqualTo("done");
        server.child().println("flood");
        server.child().awaitOutput("flooding");
        client.child().kill();
        assertThat(server.child().awaitOutput("flood ")).startsWith("failed: ");
        assertThat(ask(server, "read")).startsWith("failed: Connection reset");
    }

    /** The pause is the fault. It lasts through a check of the peer's life on shm, and through twice the usual peer timeout on udp. */
    @ParameterizedTest
    @CsvSource({"auto,1500", "udp,10000"})
    void aPeerThatIsStoppedLosesNothing(String device, int pauseMillis) throws Exception {
        connectUpgraded(device);
        client.child().pause();
        assertThat(ask(server, "write")).isEqualTo("done");
        Thread.sleep(pauseMillis);
        assertThat(ask(server, "close")).isEqualTo("done");
        client.child().resume();
        assertThat(ask(client, "read")).isEqualTo(Integer.toString(SocketPrograms.LAST_BYTES));
    }

    @Test
    void aServerThatIsStoppedTakesConnectionsAndUpgradesThemLater() throws Exception {
        server = start(List.of(), "server");
        String port = server.child().awaitOutput("listening on ");
        server.child().pause();
        client = start(List.of(), "client", port);
        client.child().awaitOutput("connected");
        server.child().resume();
        assertUpgraded("shm");
        exchange();
    }

    @Test
    void aJvmWithOnlyTheBaseModulesUpgradesToo() throws Exception {
        server = start(List.of(), "server");
        client = start(
                List.of(),
                List.of("--limit-modules", "java.base,java.instrument"),
                SocketPrograms.class,
                "client",
                server.child().awaitOutput("listening on "));
        assertUpgraded("shm");
        exchange();
    }

    @Test
    void aVariableThatCannotBeReadIsNamedAndTheProgramRunsOnTcp() throws Exception {
        connect(List.of(), List.of("env", "VERBENA_SOCKETS_PORTS=http"), "127.0.0.1");
        assertThat(client.child().awaitError("verbena-sockets: connections stay on TCP: "))
                .startsWith("Mend or unset VERBENA_SOCKETS_PORTS");
        assertThat(server.terminate()).containsEntry("connections.upgraded", 0L);
    }

    @Test
    void socketsStillFollowTheJvmsProxySettings() throws Exception {
        try (var proxy = new ServerSocket(0, 0, InetAddress.getLoopbackAddress())) {
            List<String> settings = List.of(
                    "-DsocksProxyHost=127.0.0.1", "-DsocksProxyPort=" + proxy.getLocalPort(), "-DsocksNonProxyHosts=");
            server = start(List.of(), "server");
            String port = server.child().awaitOutput("listening on ");
            start(List.of(), settings, SocketPrograms.class, "client", port);
            proxy.setSoTimeout(60_000);
            try (Socket proxied = proxy.accept()) {
                assertThat(proxied.getInputStream().read())
                        .as("the version of SOCKS")
                        .isEqualTo(5);
            }
            client = start(List.of(), settings, SocketPrograms.class, "client-without-proxy", port);
            assertUpgraded("shm");
        }
    }

    /** Uses streams of its own copy of Verbena, and a socket, and says what the agent has opened to it. */
    static final class ProgramWithVerbena {
        static void main() throws Exception {
            try (BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open();
                    ServerStreamChannel listener =
                            endpoint.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                    StreamChannel stream =
                            endpoint.connect("127.0.0.1", listener.address().getPort());
                    StreamChannel accepted = listener.accept()) {
                stream.outputStream().write(7);
                System.out.println("stream " + accepted.inputStream().read() + " by "
                        + stream.path().device());
            }
            System.out.println(
                    "open " + Socket.class.getModule().isOpen("java.net", ProgramWithVerbena.class.getModule()));
        }
    }

    @Test
    void theAgentClashesWithNothingThatTheProgramHas() throws Exception {
        try (var jar = new JarFile(AGENT.toFile())) {
            assertThat(jar.stream().map(JarEntry::getName).filter(name -> name.endsWith(".class")))
                    .hasSizeGreaterThan(100)
                    .allMatch(name -> name.startsWith("io/verbena/sockets/"));
            byte[] entryPoint = jar.getInputStream(jar.getEntry("io/verbena/sockets/Premain.class"))
                    .readAllBytes();
            assertThat(ByteBuffer.wrap(entryPoint).getShort(6))
                    .as("the class file version of Java 11")
                    .isEqualTo((short) 55);
        }
        List<String> command = new ArrayList<>(ChildProcess.javaCommand(ProgramWithVerbena.class));
        command.add(1, "-javaagent:" + AGENT);
        command.replaceAll(word -> word.replace(AGENT.resolveSibling("classes") + File.pathSeparator, ""));
        try (AgentProcess program = AgentProcess.of(command)) {
            assertThat(program.child().awaitSuccess().output()).containsExactly("stream 7 by shm", "open false");
            assertThat(program.awaitCounters().get("connections.opened")).isPositive();
        }
    }

    @Test
    void theManualsSampleIsUpgraded() throws Exception {
        server = start(List.of(), List.of(), HelloSockets.class, "server", "0");
        client = start(
                List.of(),
                List.of(),
                HelloSockets.class,
                "client",
                server.child().awaitOutput("listening on port "));

        assertThat(client.child().awaitSuccess().output()).containsExactly("Hello, RDMA");
        assertThat(List.of(client, server))
                .allSatisfy(
                        end -> assertThat(end.child().awaitError(CONNECTION)).endsWith("upgraded to shm"));
    }

    @Test
    void aProgramCanUseTheJarAsALibrary() throws Exception {
        List<String> command = new ArrayList<>(AgentProcess.command(
                /* hasAgent= */ false, List.of("--enable-native-access=ALL-UNNAMED"), SocketsAsLibrary.class));
        int classPath = command.indexOf("-cp") + 1;
        command.set(classPath, AGENT + File.pathSeparator + command.get(classPath));
        try (AgentProcess program = AgentProcess.of(command)) {
            assertThat(program.child().awaitSuccess().output()).containsExactly("read 7");
            assertThat(program.awaitCounters()).containsEntry("bytes.tcp", 0L).containsEntry("bytes.upgraded", 2L);
        }
    }

    @Test
    @Tag("system")
    void aProcessOfAnotherUserStaysOnTcp() throws Exception {
        // The capability lets that user read the class path.
        List<String> asNobody =
                List.of("setpriv", "--reuid=65534", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search");
        connect(List.of(), asNobody, "127.0.0.1");
        assertThat(client.child().awaitError(CONNECTION)).endsWith("stays on TCP: the two ends run as different users");
        exchange();
    }

    @ParameterizedTest
    @Tag("system")
    @CsvSource({
        "udp,udp,upgraded to udp",
        "udp,auto,stays on TCP: no agent with an RDMA device answers",
        "auto,udp,stays on TCP: the two ends have neither"
    })
    void betweenHostsTheEndsFindEachOtherByDatagram(String clientsDevice, String serversDevice, String outcome)
            throws Exception {
        List<String> script =
                List.of(ROOT.resolve("bench/two-hosts").toString(), "sh", "-c", "echo ready; exec sleep 600");
        try (ChildProcess hosts = ChildProcess.start(script)) {
            hosts.awaitOutput("ready");
            List<ProcessHandle> sleepers = hosts.handle()
                    .descendants()
                    .sorted(Comparator.comparingLong(ProcessHandle::pid))
                    .toList();
            server = start(on(sleepers.get(1), serversDevice), "server");
            client = start(
                    on(sleepers.getFirst(), clientsDevice),
                    "client",
                    server.child().awaitOutput("listening on "),
                    "10.9.0.2");
            server.child().awaitOutput("connected");
            // The server is too busy for the client's first questions, which must not keep the connection on TCP.
            server.child().pause();
            client.child().println("exchange");
            Thread.sleep(600);
            server.child().resume();
            assertThat(ask(server, "exchange")).isEqualTo("true");
            assertThat(client.child().awaitOutput("exchange ")).isEqualTo("true");
            assertThat(client.child().awaitError(CONNECTION)).contains(outcome);
            exchange();
            client.child().println("write-and-exit");
            assertThat(ask(server, "read")).isEqualTo(Integer.toString(SocketPrograms.LAST_BYTES));
            assertThat(client.awaitCounters().get("bytes.upgraded") > SocketPrograms.LAST_BYTES)
                    .isEqualTo(outcome.startsWith("upgraded"));
        }
    }

    private static List<String> on(ProcessHandle host, String device) {
        return List.of("nsenter", "--net=/proc/" + host.pid() + "/ns/net", "env", "VERBENA_DEVICE=" + device);
    }

    @Test
    @Tag("system")
    void tenThousandIdleConnectionsAreUpgradedAndHoldLittleMemory() throws Exception {
        int count = 10_000;
        List<String> wrapper = List.of("env", "VERBENA_SOCKETS_LOG=all");
        server = start(List.of(), List.of("-Xmx64m"), SocketPrograms.class, "idle-server");
        client = start(
                wrapper,
                List.of("-Xmx64m"),
                SocketPrograms.class,
                "idle-client",
                server.child().awaitOutput("listening on "));
        client.child().println(Integer.toString(count));
        for (int i = 0; i < count; i++)
            assertThat(client.child().awaitError(CONNECTION)).endsWith("upgraded to shm");
        assertThat(sharedKibibytes(client)).isLessThanOrEqualTo(count * 5L);

        // What a burst has used is given back.
        client.child().println("20000");
        assertThat(client.child().awaitOutput("echoed ")).isEqualTo("true");
        for (long start = System.nanoTime(); sharedKibibytes(client) > count * 5L; Thread.sleep(100))
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(Duration.ofMinutes(1));
        client.child().println("1");
        assertThat(client.child().awaitOutput("echoed ")).isEqualTo("true");
        try (Stream<Path> descriptors =
                Files.list(Path.of("/proc/" + server.child().pid() + "/fd"))) {
            assertThat(descriptors.count()).isBetween((long) count, count + 100L);
        }
        assertThat(server.terminate()).containsEntry("connections.upgraded", (long) count);
    }

    private static long sharedKibibytes(AgentProcess process) throws IOException {
        return Files.readAllLines(Path.of("/proc/" + process.child().pid() + "/status")).stream()
                .filter(line -> line.startsWith("RssShmem:"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .findFirst()
                .orElseThrow();
    }
}
