package io.verbena.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.transport.Testbed;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Many threads that wait on one connection manager, each for its own connection. */
@ParameterizedClass
@MethodSource("providers")
class BlockingConnectionsTest {
    private static final int CALLERS = 12;
    private static final ConnectOptions PATIENT =
            ConnectOptions.builder().timeout(Testbed.PATIENCE).build();

    @Parameter
    Provider provider;

    private Host host;
    private ConnectionManager manager;
    private ConnectionListener listener;

    static List<Provider> providers() {
        return Provider.threaded().stream()
                .filter(ConnectionManagerTest.providers()::contains)
                .toList();
    }

    @BeforeEach
    void listen() {
        host = Host.on(
                provider == Provider.UDP
                        ? Device.open("udp:" + Testbed.privateLoopbackAddress(9))
                        : provider.newNetwork().get());
        manager = host.device.newConnectionManager();
        InetAddress address = provider == Provider.SHM
                ? InetAddress.getLoopbackAddress()
                : host.device.defaultPath().gid().gid().toInetAddress();
        listener = manager.listen(new InetSocketAddress(address, 0));
    }

    @AfterEach
    void close() {
        host.device.close();
    }

    @Test
    void everyThreadHearsOfItsOwnConnection() throws Exception {
        Callable<Boolean> call = () -> {
            try (Connection connection =
                    manager.connect(host.rc(QueuePairOptions.defaults()), listener.address(), PATIENT)) {
                connection.awaitEstablished().disconnect();
                return connection.awaitDisconnected(Testbed.PATIENCE);
            }
        };
        Callable<Boolean> serve = () -> {
            try (Connection connection = listener.await(Testbed.PATIENCE)) {
                return connection
                        .accept(host.rc(QueuePairOptions.defaults()), PATIENT)
                        .awaitEstablished()
                        .awaitDisconnected(Testbed.PATIENCE);
            }
        };
        List<Callable<Boolean>> tasks = new ArrayList<>(Collections.nCopies(CALLERS, serve));
        tasks.addAll(Collections.nCopies(CALLERS, call));

        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            for (Future<Boolean> ended : threads.invokeAll(tasks))
                assertThat(ended.get()).isTrue();
        }
    }

    @Test
    void closingTheDeviceOrAnInterruptEndsEveryWait() throws Exception {
        List<FutureTask<Connection>> waits = Stream.generate(
                        () -> new FutureTask<>(() -> listener.await(Duration.ofDays(1))))
                .limit(3)
                .toList();
        List<Thread> threads = waits.stream().map(Thread.ofPlatform()::start).toList();
        assertThat(manager.await(Host.QUIET)).isNull();

        threads.getFirst().interrupt();
        assertThatThrownBy(waits.getFirst()::get).hasCauseInstanceOf(InterruptedException.class);
        host.device.close();

        for (FutureTask<Connection> wait : waits.subList(1, 3))
            assertThatThrownBy(wait::get).hasCauseInstanceOf(IllegalStateException.class);
    }
}
