package io.verbena.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.ScriptedHandshake;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.Platform;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.testing.ByteMutator;
import io.verbena.transport.Context;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.HexFormat;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a coordinator will not take. The contract that it shares with etcd is tested in that module. */
class CoordinatorTest {
    private static final String NODE = "010008" + "0000000000000009";
    private static final String RECORD = "060014" + NODE + "02000161" + "030002abcd";
    /** A heartbeat, a claim, a record, a watch on it, and the end of that watch. */
    private static final byte[] SESSION = HexFormat.of()
            .parseHex("010000" + "02000f" + NODE + "03000177" + RECORD + "05000f" + NODE + "02000161" + "08000f" + NODE
                    + "02000161");

    private final Context context = Context.open(Testbed.options().device("udp").build());
    private final Coordinator coordinator =
            Coordinator.listen(context, new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
    private final ControlPlane plane =
            Coordinator.at(context, "127.0.0.1", coordinator.address().getPort());

    @AfterEach
    void close() {
        context.close();
    }

    private void assertStillServes() {
        ControlPlane.Claim claim = plane.claim(7, Testbed.PATIENCE).join();
        claim.publish("name", new byte[] {1});
        assertThat(claim.await(7, "name", new byte[0], Testbed.PATIENCE).join()).contains(new byte[] {1});
    }

    @Test
    void aNodeThatStoresTooMuchIsDismissedAndItsBytesAreFreed() {
        ControlPlane.Claim greedy = plane.claim(1, Testbed.PATIENCE).join();
        for (int i = 0; i < 5000; i++) greedy.publish("name/" + i, new byte[ControlPlane.MAX_RECORD_BYTES]);

        assertThat(greedy.lost().join()).hasMessageContainingAll("dismissed node 1", "16 MiB");
        assertStillServes();
        assertThat(coordinator.counters().get("bytes.held")).isLessThan(4096);
    }

    @ParameterizedTest
    @ValueSource(strings = {"06ffff", "0600020100", "06000f0100080000000000000007020001" + "61"})
    void aBrokenOrForgedFrameEndsOnlyItsOwnConnection(String frame) throws IOException {
        try (Socket socket = greet()) {
            socket.getOutputStream().write(HexFormat.of().parseHex(frame));

            socket.getInputStream().readAllBytes();
            assertThat(coordinator.counters().get("connections.dropped")).isOne();
        }
        assertStillServes();
    }

    private Socket greet() throws IOException {

        var socket = new Socket(
                coordinator.address().getAddress(), coordinator.address().getPort());
        socket.setTcpNoDelay(true);
        var _ = new ScriptedHandshake(HandshakeCredentials.Service.COORDINATOR, context, socket)
                .greet()
                .offer(null, HandshakeFields.NONE);
        return socket;
    }

    @Test
    void theBytesOfASessionAreFixed() throws IOException {
        try (Socket socket = greet()) {
            socket.getOutputStream().write(SESSION);
            socket.shutdownOutput();

            assertThat(HexFormat.of().formatHex(socket.getInputStream().readAllBytes()))
                    .matches("(010000)*03.*" + RECORD + ".*");
        }
    }

    @Test
    void damagedFramesHarmNoOtherNode() throws IOException {
        for (int seed = 0; seed < 300; seed++) {
            try (Socket socket = greet()) {
                socket.getOutputStream().write(ByteMutator.mutate(SESSION, seed));
            }
        }

        assertStillServes();
        assertThat(coordinator.counters().get("connections.dropped")).isPositive();
    }

    @Test
    void aCallerForAnotherServiceIsToldWhatThePortIs() throws InterruptedException {
        try (BlockingEndpoint endpoint = BlockingEndpoint.open(context)) {
            assertThatThrownBy(() ->
                            endpoint.connect("127.0.0.1", coordinator.address().getPort()))
                    .hasMessageContaining("its service is coordinator");
        }
        assertStillServes();
    }

    @Test
    void aBarePortIsOnLoopbackUnlessThereIsASecret() {
        try (Context guarded = Context.open(
                Testbed.options().device("udp").secret(Secret.of("sesame")).build())) {
            assertThat(Coordinator.listen(context, 0).address().getAddress().isLoopbackAddress())
                    .isTrue();
            assertThat(Coordinator.listen(guarded, 0).address().getAddress().isAnyLocalAddress())
                    .isTrue();
        }
    }

    /** A context whose clock throws an error on the thread of that name, as often as {@code errorsLeft} says. */
    private Context newContextThatFailsOn(String thread, AtomicInteger errorsLeft) {
        Platform real = Platform.real();
        LongSupplier clock = () -> {
            if (Thread.currentThread().getName().equals(thread)
                    && errorsLeft.getAndUpdate(left -> Math.max(0, left - 1)) > 0)
                throw new OutOfMemoryError("passing");
            return System.nanoTime();
        };
        var platform = new Platform(
                clock, real.pollers(), real.random(), real.sockets(), real.hostId(), real.callbacks(), null);
        return InternalAccess.newContext(
                context.options(),
                platform,
                new Adapters("udp", context.options().path(), null));
    }

    @Test
    void afterAnErrorTheCoordinatorStartsAfreshAndItsNodesKeepTheirClaims() {
        var errorsLeft = new AtomicInteger();
        try (Context host = newContextThatFailsOn("verbena-coordinator", errorsLeft)) {
            int port = Coordinator.listen(host, 0).address().getPort();
            ControlPlane shaky = Coordinator.at(context, "127.0.0.1", port);
            ControlPlane.Claim first = shaky.claim(1, Testbed.PATIENCE).join();
            first.publish("name", new byte[] {1});

            errorsLeft.set(3);
            ControlPlane.Claim second = shaky.claim(2, Testbed.PATIENCE).join();

            assertThat(second.await(1, "name", new byte[0], Testbed.PATIENCE).join())
                    .contains(new byte[] {1});
            assertThat(errorsLeft).hasValue(0);
            assertThat(first.lost()).isNotDone();
        }
    }

    @Test
    void afterAnErrorAClaimIsLostLoudlyAndFreesItsId() {
        var errorsLeft = new AtomicInteger();
        try (Context node = newContextThatFailsOn("verbena-claim", errorsLeft)) {
            ControlPlane.Claim claim = Coordinator.at(
                            node, "127.0.0.1", coordinator.address().getPort())
                    .claim(7, Testbed.PATIENCE)
                    .join();
            var waiting = claim.await(2, "name", new byte[0], Testbed.PATIENCE);

            errorsLeft.set(1);
            claim.publish("name", new byte[] {2});

            assertThat(claim.lost())
                    .succeedsWithin(Testbed.PATIENCE)
                    .asString()
                    .contains("node 7 has broken", "passing");
            assertThatThrownBy(waiting::join).hasMessageContaining("has broken");
            assertStillServes();
        }
    }
}
