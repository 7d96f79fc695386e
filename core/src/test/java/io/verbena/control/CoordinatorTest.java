package io.verbena.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.link.Greeting;
import io.verbena.link.Handshake;
import io.verbena.link.Party;
import io.verbena.link.Terms;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.site.World;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.HexFormat;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a coordinator will not take. The contract that it shares with etcd is tested in that module. */
class CoordinatorTest {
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
        var self = new Party(Party.Service.COORDINATOR, World.real(), context.options());
        Handshake handshake = Handshake.call(self, Greeting.NOBODY, Terms.NONE);
        try (var socket = new Socket(
                coordinator.address().getAddress(), coordinator.address().getPort())) {
            socket.getOutputStream().write(handshake.latest());
            assertThat(handshake.on(self.read(socket.getInputStream().readNBytes(Greeting.LEAST_BYTES))))
                    .isEqualTo(Handshake.Event.ACKNOWLEDGED);
            handshake.confirm(Terms.NONE);
            socket.getOutputStream().write(handshake.latest());
            socket.getOutputStream().write(HexFormat.of().parseHex(frame));

            socket.getInputStream().readAllBytes();
            assertThat(coordinator.counters().get("connections.dropped")).isOne();
        }
        assertStillServes();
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
}
