package io.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.PeerTimeout;
import io.verbena.cli.support.TcpSetup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ControlConnectionTest {
    private ControlConnection client;
    private ControlConnection server;

    @BeforeEach
    void connect() throws IOException {
        var ample = new PeerTimeout(Duration.ofSeconds(60));
        var brief = new PeerTimeout(Duration.ofMillis(50));
        try (var listener = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"))) {
            client = new ControlConnection(
                    TcpSetup.connect(new HostPort("127.0.0.1", listener.getLocalPort()), ample), ample);
            server = new ControlConnection(TcpSetup.accept(listener, brief), brief);
        }
    }

    @AfterEach
    void close() throws IOException {
        client.close();
        server.close();
    }

    @Test
    void silenceIsNamedWithItsLengthAndItsRemedy() {
        assertThatThrownBy(server::receiveText).hasMessageContainingAll("silent for 0.05 s", PeerTimeout.REMEDY);
    }

    @Test
    void pollingIsAsPatientAsListening() {
        var spinner = new SpinTimeout(server, 8);

        assertThatThrownBy(() -> repeatForAMinute(spinner::onIdle))
                .hasMessageContainingAll("for 0.05 s", PeerTimeout.REMEDY);
    }

    @Test
    void speakingToAPeerThatGaveUpTellsItsReason() throws IOException {
        server.sendText(PerfClient.READY);
        server.reportFailure(new CommandFailure("Out of patience."));
        server.close();

        assertThatThrownBy(() -> repeatForAMinute(() -> client.sendText(PerfClient.READY)))
                .hasMessage("The peer failed: Out of patience.");
    }

    @Test
    void whereBothEndsFailBothCausesAreTold() {
        server.reportFailure(new CommandFailure("Nobody answers."));
        var own = new CommandFailure("The packets are too long.");

        assertThatThrownBy(() -> repeatForAMinute(() -> {
                    if (client.hasInput()) throw client.withPeerFailure(own);
                }))
                .hasMessage("The peer failed: Nobody answers. At this end: The packets are too long.");
    }

    @Test
    void speakingToAPeerThatLeftWithoutAWordSaysThatItIsGone() throws IOException {
        server.close();

        assertThatThrownBy(() -> repeatForAMinute(() -> client.sendText(PerfClient.READY)))
                .hasMessageStartingWith("The peer is gone");
    }

    private static void repeatForAMinute(Runnable action) {
        long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        while (System.nanoTime() - deadline < 0) action.run();
    }
}
