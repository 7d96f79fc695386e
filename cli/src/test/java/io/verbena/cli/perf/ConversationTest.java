package io.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.cli.support.CommandFailure;
import io.verbena.cli.support.HostPort;
import io.verbena.cli.support.Patience;
import io.verbena.cli.support.Tcp;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ConversationTest {
    private Conversation leader;
    private Conversation follower;

    @BeforeEach
    void connect() throws IOException {
        var ample = new Patience(Duration.ofSeconds(60));
        var brief = new Patience(Duration.ofMillis(50));
        try (var listener = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"))) {
            leader = new Conversation(Tcp.connect(new HostPort("127.0.0.1", listener.getLocalPort()), ample), ample);
            follower = new Conversation(Tcp.accept(listener, brief), brief);
        }
    }

    @AfterEach
    void close() throws IOException {
        leader.close();
        follower.close();
    }

    @Test
    void silenceIsNamedWithItsLengthAndItsRemedy() {
        assertThatThrownBy(follower::listen).hasMessageContainingAll("silent for 0.05 s", Patience.REMEDY);
    }

    @Test
    void pollingIsAsPatientAsListening() {
        var spinner = new Spinner(follower, 8);

        assertThatThrownBy(() -> repeatForAMinute(spinner::onIdle))
                .hasMessageContainingAll("for 0.05 s", Patience.REMEDY);
    }

    @Test
    void speakingToAPeerThatGaveUpTellsItsReason() throws IOException {
        follower.say(Leader.READY);
        follower.reportFailure(new CommandFailure("Out of patience."));
        follower.close();

        assertThatThrownBy(() -> repeatForAMinute(() -> leader.say(Leader.READY)))
                .hasMessage("The peer failed: Out of patience.");
    }

    @Test
    void speakingToAPeerThatLeftWithoutAWordSaysThatItIsGone() throws IOException {
        follower.close();

        assertThatThrownBy(() -> repeatForAMinute(() -> leader.say(Leader.READY)))
                .hasMessageStartingWith("The peer is gone");
    }

    private static void repeatForAMinute(Runnable action) {
        long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        while (System.nanoTime() - deadline < 0) action.run();
    }
}
