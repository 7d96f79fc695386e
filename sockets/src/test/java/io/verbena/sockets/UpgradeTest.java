package io.verbena.sockets;

import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.verbena.internal.connection.ListenerKind;
import io.verbena.testing.ReservedPort;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** When a connection leaves TCP, when it does not, and what its bytes go through meanwhile. */
@Tag("race")
class UpgradeTest {
    private static final int BUSY_BYTES = 100_000;

    private final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();

    @AfterEach
    void closeAll() throws Exception {
        while (!resources.isEmpty()) resources.removeLast().close();
    }

    private <T extends AutoCloseable> T closeLater(T resource) {
        resources.add(resource);
        return resource;
    }

    private SocketHost host(String... variables) {
        Map<String, String> values = new HashMap<>();
        for (int i = 0; i < variables.length; i += 2) values.put("VERBENA_" + variables[i], variables[i + 1]);
        return closeLater(new SocketHost(values));
    }

    private static void exchange(SocketChannel first, SocketChannel second) {
        PatternBytes.write(first, PatternBytes.of(BUSY_BYTES));
        assertThat(PatternBytes.read(second, BUSY_BYTES)).isEqualTo(PatternBytes.of(BUSY_BYTES));
        PatternBytes.write(second, PatternBytes.of(BUSY_BYTES));
        assertThat(PatternBytes.read(first, BUSY_BYTES)).isEqualTo(PatternBytes.of(BUSY_BYTES));
    }

    /** Connects, exchanges bytes until the client has the outcome, and checks that both ends end cleanly after that. */
    private void assertOutcome(SocketHost clientHost, SocketHost serverHost, String clientsCounter) throws IOException {
        try (ServerSocketChannel listener = serverHost.listen();
                SocketChannel client = clientHost.connect(listener);
                SocketChannel server = listener.accept()) {
            exchange(client, server);
            clientHost.awaitCount(clientsCounter, 1);
            exchange(server, client);
            assertBothEnd(client, server);
        }
    }

    private static void assertBothEnd(SocketChannel client, SocketChannel server) throws IOException {
        client.shutdownOutput();
        server.shutdownOutput();
        assertThat(client.socket().getInputStream().readAllBytes()).isEmpty();
        assertThat(server.socket().getInputStream().readAllBytes()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"false,false", "false,true", "true,false", "true,true"})
    void aPeerWithoutTheAgentGetsOneConnectionAndOnlyTheProgramsBytes(boolean isServerPlain, boolean serverSpeaksFirst)
            throws Exception {
        SocketHost own = host();
        ServerSocketChannel listener = closeLater((isServerPlain ? SocketHost.PLAIN : own).listen());
        try (SocketChannel client = (isServerPlain ? own : SocketHost.PLAIN).connect(listener);
                SocketChannel server = listener.accept()) {
            exchange(serverSpeaksFirst ? server : client, serverSpeaksFirst ? client : server);
            assertBothEnd(client, server);
        }
        assertThat(((ServerSocketChannel) listener.configureBlocking(false)).accept())
                .isNull();
        assertThat(own.count(isServerPlain ? "connections.tcp.no_agent" : "connections.tcp.not_asked"))
                .isOne();
        assertThat(own.count("bytes.tcp")).isEqualTo(2 * BUSY_BYTES);
        assertThat(own.log)
                .singleElement()
                .asString()
                .contains("stays on TCP: the " + (isServerPlain ? "server has no" : "client has not"));
    }

    @Test
    void aProxyInBetweenMeansPlainTcp() throws Exception {
        SocketHost clientHost = host();
        SocketHost serverHost = host();
        ServerSocketChannel listener = closeLater(serverHost.listen());
        ServerSocketChannel proxy = closeLater(SocketHost.PLAIN.listen());
        SocketChannel client = closeLater(clientHost.connect(proxy));
        Socket front = closeLater(proxy.accept()).socket();
        Socket back = closeLater(SocketHost.PLAIN.connect(listener)).socket();
        TestWaits.Call<Long> upstream =
                TestWaits.start(() -> front.getInputStream().transferTo(back.getOutputStream()));
        TestWaits.start(() -> back.getInputStream().transferTo(front.getOutputStream()));

        exchange(client, closeLater(listener.accept()));
        client.shutdownOutput();
        assertThat(upstream.result()).isEqualTo(BUSY_BYTES);
        assertThat(clientHost.count("connections.tcp.no_agent")).isOne();
        assertThat(serverHost.count("connections.upgraded")).isZero();
    }

    @ParameterizedTest
    @CsvSource({
        "auto,a,a,connections.upgraded",
        "auto,a,b,connections.tcp.secret",
        "auto,a,,connections.tcp.secret",
        "auto,,b,connections.tcp.secret",
        "udp,a,a,connections.upgraded",
        "udp,a,b,connections.tcp.secret",
        "udp,a,,connections.tcp.secret",
        "udp,,b,connections.tcp.secret"
    })
    void onlyEndsWithTheSameSecretUpgrade(String device, String clientsSecret, String serversSecret, String counter)
            throws Exception {
        assertOutcome(
                clientsSecret == null ? host("DEVICE", device) : host("DEVICE", device, "SECRET", clientsSecret),
                serversSecret == null ? host("DEVICE", device) : host("DEVICE", device, "SECRET", serversSecret),
                counter);
    }

    @ParameterizedTest
    @CsvSource({
        "SOCKETS_PORTS,1-65535,connections.upgraded",
        "SOCKETS_PORTS,'1, 2',connections.tcp.excluded",
        "SOCKETS_PORTS,!1024-65535,connections.tcp.excluded",
        "SOCKETS_NETWORKS,127.0.0.0/8,connections.upgraded",
        "SOCKETS_NETWORKS,10.0.0.0/8,connections.tcp.excluded",
        "SOCKETS_NETWORKS,!127.0.0.1,connections.tcp.excluded",
        "DEVICE,tcp,connections.tcp.no_device"
    })
    void aClientsVariablesChooseWhatTakesPart(String variable, String value, String counter) throws Exception {
        assertOutcome(host(variable, value), host(), counter);
    }

    @ParameterizedTest
    @CsvSource({
        "SOCKETS_PORTS,1,connections.tcp.no_agent",
        "SOCKETS_NETWORKS,10.0.0.0/8,connections.tcp.excluded",
        "DEVICE,tcp,connections.tcp.no_device"
    })
    void aServersVariablesChooseWhatTakesPart(String variable, String value, String counter) throws Exception {
        assertOutcome(host(), host(variable, value), counter);
    }

    @Test
    void aServerGetsTheJdksOwnChannelForAConnectionThatIsLeftOut() throws Exception {
        ServerSocketChannel listener = closeLater(host("SOCKETS_PORTS", "1").listen());
        closeLater(SocketHost.PLAIN.connect(listener));
        assertThat(closeLater(listener.accept()).provider()).isSameAs(SocketHost.PLAIN.provider);
    }

    @ParameterizedTest
    @CsvSource({"off,0", "once,1", "all,3"})
    void theLogHasALineForEachOutcome(String level, int lines) throws Exception {
        SocketHost host = host("SOCKETS_LOG", level);
        ServerSocketChannel listener = closeLater(host().listen());
        for (int i = 0; i < 3; i++) {
            closeLater(host.connect(listener));
            closeLater(listener.accept());
        }
        host.awaitCount("connections.upgraded", 3);
        assertThat(host.log)
                .hasSize(lines)
                .allMatch(line -> line.matches("connection to [0-9.:]+ from [0-9.:]+ upgraded to shm"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"0.0.0.0", "::", "127.0.0.2"})
    void aListenerIsFoundOnEachAddressThatItServes(String address) throws Exception {
        SocketHost host = host();
        ServerSocketChannel listener =
                closeLater(host.provider.openServerSocketChannel()).bind(new InetSocketAddress(address, 0));
        closeLater(host.provider.openSocketChannel())
                .connect(new InetSocketAddress("127.0.0.2", listener.socket().getLocalPort()));
        closeLater(listener.accept());
        host.awaitCount("connections.upgraded", 2);
    }

    @Test
    void aServerThatTakesOverAPortFromAnotherProcessIsFoundAtOnce() throws Exception {
        InetSocketAddress address = closeLater(new ReservedPort()).address();
        host("DEVICE", "tcp").provider.openServerSocketChannel().bind(address).close();
        ServerSocketChannel listener =
                closeLater(host().provider.openServerSocketChannel()).bind(address);
        SocketHost clientHost = host();
        closeLater(clientHost.connect(listener));
        closeLater(listener.accept());
        clientHost.awaitCount("connections.upgraded", 1);
    }

    @Test
    void aListenerThatHasClosedStillTakesRequestsButIsNotFound() throws Exception {
        SocketHost host = host();
        ServerSocketChannel listener = host.listen();
        var address = (InetSocketAddress) listener.getLocalAddress();
        // The end of the listener's grace waits for a thread of this pool.
        var release = new CountDownLatch(1);
        for (int i = 0; i < host.upgrader.serverPool.getCorePoolSize(); i++)
            host.upgrader.serverPool.execute(new FutureTask<>(() -> release.await(1, MINUTES)));
        listener.close();

        assertThat(ListenerKind.SOCKETS.find(address)).isNull();
        UnixUpgradeChannel.connect(ListenerKind.SOCKETS.nameOf(address), host.upgrader)
                .close(false);
        release.countDown();
        TestWaits.until(
                () -> catchThrowable(
                                () -> UnixUpgradeChannel.connect(ListenerKind.SOCKETS.nameOf(address), host.upgrader)
                                        .close(false))
                        != null,
                () -> "the end of the grace");
    }

    @Test
    void aConnectionThatHasUsedUrgentDataStaysOnTcp() throws Exception {
        SocketHost host = host();
        ServerSocketChannel listener = closeLater(host().listen());
        SocketChannel client = closeLater(host.connect(listener));
        client.socket().sendUrgentData(1);
        SocketChannel server = closeLater(listener.accept());
        host.awaitCount("connections.tcp.urgent_data", 1);
        exchange(client, server);
    }

    /** Both directions stream from the first moment, in each style of I/O, so the upgrade meets every state of a connection. */
    @ParameterizedTest
    @CsvSource({"SHM,60", "UDP,8"})
    void noByteIsLostToAnUpgradeInMidStream(SocketImplementation implementation, int connections) throws Exception {
        SocketHost clientHost = closeLater(implementation.newHost());
        SocketHost serverHost = closeLater(implementation.newHost());
        ServerSocketChannel listener = closeLater(serverHost.listen());
        for (int seed = 1; seed <= connections; seed++) {
            long upgrades = seed;
            try (SocketChannel client = clientHost.connect(listener);
                    SocketChannel server = listener.accept()) {
                BooleanSupplier isUpgraded = () -> clientHost.count("connections.upgraded") == upgrades;
                TestWaits.Call<long[]> atClient = new Traffic(client, seed, isUpgraded).start();
                long[] atServer = new Traffic(server, -seed, isUpgraded).start().result();
                assertThat(atClient.result()).as("seed %d", seed).containsExactly(atServer[1], atServer[0]);
            }
        }
        assertThat(serverHost.count("bytes.upgraded")).isPositive();
        assertThat(serverHost.count("bytes.tcp")).isPositive();
    }

    /** Writes until some time after the upgrade, and reads and checks until the end. */
    private static final class Traffic {
        private final SocketChannel channel;
        private final Random random;
        private final BooleanSupplier isUpgraded;
        private final int maxBytes;
        private int writesLeft = 20;
        private long written;
        private long read;

        Traffic(SocketChannel channel, long seed, BooleanSupplier isUpgraded) {
            this.channel = channel;
            this.random = new Random(seed * 0x9E3779B97F4A7C15L);
            this.isUpgraded = isUpgraded;
            this.maxBytes = 1 << random.nextInt(9, 18);
        }

        /** The result is the bytes written and the bytes read. */
        TestWaits.Call<long[]> start() {
            return TestWaits.start(() -> {
                if (random.nextBoolean()) runBlocking();
                else runOnSelector();
                return new long[] {written, read};
            });
        }

        private void runBlocking() throws Exception {
            TestWaits.Call<Boolean> writing = TestWaits.start(() -> {
                while (writeSome()) {}
                return true;
            });
            while (readSome()) {}
            writing.result();
        }

        private void runOnSelector() throws IOException {
            try (Selector selector = channel.provider().openSelector()) {
                SelectionKey key = channel.configureBlocking(false).register(selector, OP_READ | OP_WRITE);
                while (key.interestOps() != 0) {
                    if (selector.select(_ -> {}) == 0) throw new ClosedByInterruptException();
                    if (key.isReadable() && !readSome()) key.interestOpsAnd(OP_WRITE);
                    if (key.isWritable() && !writeSome()) key.interestOpsAnd(OP_READ);
                }
            }
        }

        private boolean writeSome() throws IOException {
            written += channel.write(ByteBuffer.wrap(PatternBytes.at(written, 1 + random.nextInt(maxBytes))));
            if (!isUpgraded.getAsBoolean() || --writesLeft > 0) return true;
            channel.shutdownOutput();
            return false;
        }

        private boolean readSome() throws IOException {
            ByteBuffer target = ByteBuffer.allocate(1 + random.nextInt(4 * maxBytes));
            if (channel.read(target) < 0) return false;
            assertThat(target.flip().mismatch(ByteBuffer.wrap(PatternBytes.at(read, target.limit()))))
                    .as("at %d", read)
                    .isEqualTo(-1);
            read += target.limit();
            return true;
        }
    }

    /** A client writes and closes around the time of its upgrade, while the server answers. */
    @Test
    void noByteIsLostToACloseDuringAnUpgrade() throws Exception {
        SocketHost clientHost = host();
        ServerSocketChannel listener = closeLater(host().listen());
        var random = new Random(1);
        for (int i = 0; i < 200; i++) {
            SocketChannel client = closeLater(clientHost.connect(listener));
            SocketChannel server = closeLater(listener.accept());
            SocketChannel writer = i % 2 == 0 ? client : server;
            TestWaits.Call<byte[]> reading = TestWaits.start(() -> (writer.equals(client) ? server : client)
                    .socket()
                    .getInputStream()
                    .readAllBytes());
            int length = 65_000 + random.nextInt(3_000);
            for (int sent = 0; sent < length; sent += 100)
                PatternBytes.write(writer, PatternBytes.at(sent, Math.min(100, length - sent)));
            writer.close();
            assertThat(reading.result()).isEqualTo(PatternBytes.of(length));
            client.close();
        }
        TestWaits.until(
                () -> clientHost.upgrader.counters.snapshot().entrySet().stream()
                                .filter(counter -> counter.getKey().matches("connections\\.(upgraded|tcp.*)"))
                                .mapToLong(Map.Entry::getValue)
                                .sum()
                        == 200,
                () -> "one outcome for each connection");
        assertThat(clientHost.count("connections.upgraded")).isPositive();
    }
}
