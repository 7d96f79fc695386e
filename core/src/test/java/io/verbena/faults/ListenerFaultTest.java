package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.provider.shm.ProcessResources;
import io.verbena.testing.ByteMutator;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What can happen to a handshake over TCP, done to each transport's listener. After each, it must still serve. */
@ParameterizedClass
@EnumSource(TransportKind.class)
class ListenerFaultTest {
    private final Context context =
            Context.open(options().connectTimeout(Duration.ofHours(1)).build());
    private final TransportListener service;

    ListenerFaultTest(TransportKind transport) throws IOException {
        service = TransportListener.listen(transport, context);
    }

    /** With a secret, a stream's listener takes no stray for a plain client. */
    private static ContextOptions.Builder options() {
        return Testbed.options().device("shm").secret(Secret.of("sesame"));
    }

    @AfterEach
    void itStillServesAndEveryBufferComesBack() throws Exception {
        try (context) {
            service.call(options().connectTimeout(Testbed.PATIENCE), service.port());
        }
        assertThat(context.counters().get("pool.leased_bytes")).isZero();
    }

    private Socket stray(byte[] opening) throws IOException {
        var socket = new Socket(InetAddress.getLoopbackAddress(), service.port());
        socket.setSoTimeout((int) Testbed.PATIENCE.toMillis());
        socket.getOutputStream().write(opening);
        return socket;
    }

    private void awaitTurnedAway(int least) {
        ProcessResources.await(() -> service.turnedAway() >= least);
        assertThat(service.turnedAway()).isGreaterThanOrEqualTo(least);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aHandshakeThatIsCutOffOrFallsSilentFailsTheCall(boolean closes) throws Exception {
        int[][] limits = {{4, TcpRelay.ALL}, {50, TcpRelay.ALL}, {TcpRelay.ALL, 4}, {TcpRelay.ALL, 50}};
        for (int[] limit : limits) {
            try (var relay = new TcpRelay(service.port(), limit[0], limit[1], closes)) {
                assertThatThrownBy(() -> service.call(options().connectTimeout(Duration.ofMillis(250)), relay.port()))
                        .hasMessageContaining("127.0.0.1");
            }
        }

        awaitTurnedAway(1);
    }

    @Test
    void aCallerThatGoesWithinItsConfirmationIsTurnedAway() throws Exception {
        byte[] sent;
        try (var relay = new TcpRelay(service.port(), TcpRelay.ALL, TcpRelay.ALL, true)) {
            service.call(options().connectTimeout(Testbed.PATIENCE), relay.port());
            sent = relay.toServer.toByteArray();
        }
        int hello = ByteBuffer.wrap(sent).getChar(6);

        for (int length : new int[] {hello, hello + 50})
            stray(Arrays.copyOf(sent, length)).close();

        awaitTurnedAway(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "50",
                "50494e470d0a",
                "56525858",
                "474554202f204854",
                "5652424e01010061",
                "5652424e01013001",
                "5652424e0101ffff"
            })
    void aWrongMagicOrAnImpossibleLengthIsClosedWithoutWaiting(String hex) throws IOException {
        try (Socket _ = stray(HexFormat.of().parseHex(hex))) {
            awaitTurnedAway(1);
        }
    }

    @Test
    void aCrowdThatNeverFinishesItsHellosKeepsNobodyOut() throws Exception {
        List<Socket> crowd = new ArrayList<>();
        try {
            for (int i = 0; i < HandshakeBacklog.MAX_WITHOUT_HELLO + 20; i++)
                crowd.add(stray(HexFormat.of().parseHex("5652424e01011000")));

            service.call(options().connectTimeout(Testbed.PATIENCE), service.port());

            awaitTurnedAway(20);
        } finally {
            for (Socket socket : crowd) socket.close();
        }
    }

    @Test
    void damagedHellosOfEveryKindAreTurnedAway() throws Exception {
        List<byte[]> hellos = new ArrayList<>(Stream.of(
                        "52444d41002800020001" + "00001fe000800080" + "0000" + "00".repeat(16) + "00000011",
                        "52444d330000000c" + "08001000180020002a003000")
                .map(HexFormat.of()::parseHex)
                .toList());
        try (var relay = new TcpRelay(service.port(), TcpRelay.ALL, TcpRelay.ALL, true)) {
            service.call(options().connectTimeout(Testbed.PATIENCE), relay.port());
            hellos.add(relay.toServer.toByteArray());
        }

        for (int seed = 0; seed < 150; seed++)
            stray(ByteMutator.mutate(hellos.get(seed % hellos.size()), seed)).close();

        awaitTurnedAway(140);
    }
}
