package io.verbena.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Access;
import io.verbena.base.RdmaException;
import io.verbena.cli.pipe.StandardStreams;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendFlags;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Objects;

/**
 * Plays Verbena's side against rdma-core's programs, all in one JVM because a JVM starts slowly in the rig's guest. It takes
 * one step from each line of its standard input, and prints one line of outcome for each.
 */
final class RdmacmPeer {
    private static final Duration PATIENCE = Duration.ofMinutes(2);
    private static final ConnectOptions PATIENT =
            ConnectOptions.builder().timeout(PATIENCE).build();

    private final ConnectionManager manager;
    private final CompletionQueue completions;
    private final RcQueuePair pair;
    private final Region memory;

    /** Every receive is posted beforehand, as {@code ucmatose} allows no retries for a missing one. */
    private RdmacmPeer(Device device) {
        manager = device.newConnectionManager();
        completions = device.newCompletionQueue(256);
        ProtectionDomain domain = device.newDomain();
        memory = domain.allocate(200, Access.LOCAL_WRITE);
        pair = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
        pair.initialize();
        for (int i = 0; i < 10; i++) pair.tryReceive(i, memory, 100, 100);
    }

    /** A step is {@code rping} with its flags, or else a role, a device, a host and a port. */
    public static void main(String[] arguments) throws Exception {
        var out = new PrintWriter(System.out, true, UTF_8);
        var steps = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        // The device stays open between steps, so that it can answer a peer whose last message has had no answer.
        Device device = null;
        for (String step = steps.readLine(); step != null; step = steps.readLine()) {
            String[] words = step.split(" ", -1);
            if (words[0].equals("rping")) {
                if (device != null) device.close();
                device = null;
                out.println("status "
                        + Verbena.commandLine(StandardStreams.ofThisProcess())
                                .setOut(out)
                                .setErr(out)
                                .execute(words));
                continue;
            }
            if (device == null) device = Device.open(words[1]);
            try {
                new RdmacmPeer(device).play(words[0], new InetSocketAddress(words[2], Integer.parseInt(words[3])));
                out.println("status 0");
            } catch (RdmaException failure) {
                out.println(failure.kind() + ": " + failure.getMessage());
                out.println("status 1");
            }
        }
    }

    private void play(String role, InetSocketAddress address) throws InterruptedException {
        switch (role) {
            case "ucmatose-server" -> {
                Connection client = accept(address);
                exchange(10, 100, 10);
                client.disconnect();
                awaitEnd(client);
            }
            case "ucmatose-client" -> {
                Connection server = manager.connect(pair, address, PATIENT).awaitEstablished();
                exchange(0, 0, 10);
                sendLast(server, 10, 100);
            }
            case "rdma_server" -> {
                Connection client = accept(address);
                exchange(0, 0, 1);
                sendLast(client, 1, 16);
            }
            case "rdma_client" -> {
                Connection server = manager.connect(pair, address, PATIENT).awaitEstablished();
                pair.trySend(0, memory, 0, 16, SendFlags.UNSIGNALED);
                exchange(0, 0, 1);
                server.disconnect();
                awaitEnd(server);
            }
            case "reject" -> request(address).reject("not today");
            case "call" -> manager.connect(pair, address, PATIENT).awaitEstablished();
            case "call-briefly" ->
                manager.connect(
                                pair,
                                address,
                                ConnectOptions.builder()
                                        .timeout(Duration.ofSeconds(2))
                                        .build())
                        .awaitEstablished();
            default -> throw new IllegalArgumentException(role);
        }
    }

    private Connection request(InetSocketAddress address) throws InterruptedException {
        ConnectionListener listener = manager.listen(address);
        System.out.println("listening on " + address.getPort());
        return Objects.requireNonNull(listener.await(PATIENCE));
    }

    private Connection accept(InetSocketAddress address) throws InterruptedException {
        return request(address).accept(pair, PATIENT).awaitEstablished();
    }

    private void exchange(int sends, int bytes, int receives) throws InterruptedException {
        for (int i = 0; i < sends; i++) pair.trySend(0, memory, 0, bytes);
        for (int i = 0; i < sends + receives; i++)
            assertThat(completions.await(Completion::checkSuccess, 1, PATIENCE)).isOne();
    }

    /** The peer disconnects once it has these, perhaps before its acknowledgement has come. Its exit status tells that it had them. */
    private void sendLast(Connection connection, int sends, int bytes) throws InterruptedException {
        for (int i = 0; i < sends; i++) pair.trySend(0, memory, 0, bytes, SendFlags.UNSIGNALED);
        awaitEnd(connection);
    }

    private static void awaitEnd(Connection connection) throws InterruptedException {
        assertThat(connection.awaitDisconnected(PATIENCE)).isTrue();
        assertThat(connection.failure()).isEmpty();
    }
}
