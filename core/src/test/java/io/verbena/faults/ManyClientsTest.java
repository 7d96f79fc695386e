package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.pool.Adapters;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.stream.BlockingStreamEndpoint;
import io.verbena.stream.ServerStreamChannel;
import io.verbena.stream.StreamChannel;
import io.verbena.testing.ChildProcess;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Blocking clients in two processes, which all connect to one listener at once with default options, and then send. */
class ManyClientsTest {
    static final class Clients {
        private Clients() {}

        public static void main(String[] arguments) throws Exception {
            Context context = Context.open(Testbed.options().build());
            int port = Integer.parseInt(arguments[1]);
            List<Callable<ChosenPath>> clients = new ArrayList<>();
            for (int i = 0; i < Integer.parseInt(arguments[2]); i++)
                clients.add(newClient(TransportKind.valueOf(arguments[0]), context, port));
            System.out.println("ready");
            var _ = System.in.read();
            try (ExecutorService threads = Executors.newCachedThreadPool()) {
                for (Future<ChosenPath> path : threads.invokeAll(clients)) System.out.println("path: " + path.get());
            }
            var _ = System.in.readAllBytes();
        }

        private static Callable<ChosenPath> newClient(TransportKind transport, Context context, int port) {
            if (transport == TransportKind.STREAM) {
                BlockingStreamEndpoint endpoint = BlockingStreamEndpoint.open(context);
                return () -> {
                    StreamChannel stream = endpoint.connect("127.0.0.1", port);
                    stream.outputStream().write(1);
                    assertThat(stream.inputStream().read()).isOne();
                    return stream.path();
                };
            }
            BlockingEndpoint endpoint = BlockingEndpoint.open(context);
            return () -> {
                BlockingPeer peer = endpoint.connect("127.0.0.1", port);
                peer.send(new byte[64], Testbed.PATIENCE);
                return peer.path();
            };
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    @Tag("slow")
    void allConnectByShm(TransportKind transport) throws Exception {
        int clientsEach =
                transport == TransportKind.STREAM ? 50 : 150; // Each stream takes a MiB of the pool at each end.
        try (Context context = Context.open(Testbed.options().poolBytes(1 << 30).build())) {
            String port = Integer.toString(
                    transport == TransportKind.STREAM
                            ? echo(context)
                            : TransportListener.listen(transport, context).port());
            String[] arguments = {transport.name(), port, Integer.toString(clientsEach)};
            try (ChildProcess first = ChildProcess.java(Clients.class, arguments);
                    ChildProcess second = ChildProcess.java(Clients.class, arguments)) {
                for (ChildProcess child : List.of(first, second)) child.awaitOutput("ready");
                for (ChildProcess child : List.of(first, second)) child.println("go");

                for (ChildProcess child : List.of(first, second)) {
                    for (int i = 0; i < clientsEach; i++)
                        assertThat(child.awaitOutput("path: ")).isEqualTo("shm");
                }
                context.abort();
            }
        }
    }

    /** Returns the port of a listener that sends each client's first byte back, until its context closes. */
    private static int echo(Context context) throws IOException {
        ServerStreamChannel listener =
                BlockingStreamEndpoint.open(context).listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        Thread.ofPlatform().daemon().start(() -> {
            try {
                while (listener.isOpen()) {
                    StreamChannel stream = listener.accept();
                    stream.outputStream().write(stream.inputStream().read());
                }
            } catch (IOException _) {
                // A client that gets no answer fails the test.
            }
        });
        return listener.address().getPort();
    }

    @ParameterizedTest
    @EnumSource(names = {"MESSAGING", "STREAM"})
    void aListenerOpensNoDeviceForEachAddressThatItIsDialledOn(TransportKind transport) throws Exception {
        try (Context server = Context.open(Testbed.options().build());
                Context client = Context.open(Testbed.options().device("udp").build())) {
            int port = transport == TransportKind.STREAM
                    ? BlockingStreamEndpoint.open(server).listen(0).address().getPort()
                    : BlockingEndpoint.open(server).listen(0).getPort();
            Adapters adapters = InternalAccess.contextState(server).adapters;
            List<?> before = openDevices(adapters);

            for (int host = 2; host < 10; host++) {
                ChosenPath path = transport == TransportKind.STREAM
                        ? BlockingStreamEndpoint.open(client)
                                .connect("127.0.0." + host, port)
                                .path()
                        : BlockingEndpoint.open(client)
                                .connect("127.0.0." + host, port)
                                .path();
                assertThat(path.device()).startsWith("udp");
            }

            assertThat(openDevices(adapters)).isEqualTo(before);
            client.abort();
            server.abort();
        }
    }

    private static List<?> openDevices(Adapters adapters) {
        return List.copyOf(assertThat(adapters)
                .extracting("open", InstanceOfAssertFactories.LIST)
                .actual());
    }
}
