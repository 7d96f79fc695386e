package io.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.testing.ChildProcess;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class GracefulServerTest {
    private static final int SENT_BEFORE_THE_SIGNAL = 300;

    @Test
    void onSigtermEverySendThatSucceededIsDone() throws InterruptedException {
        try (ChildProcess server = ChildProcess.java(GracefulServer.class);
                BlockingEndpoint client = BlockingEndpoint.open()) {
            BlockingPeer peer = client.connect("127.0.0.1", Integer.parseInt(server.awaitOutput("port ")));
            List<String> succeeded = new ArrayList<>();
            RdmaException refusal = null;
            for (int i = 0; refusal == null && i < 100_000; i++) {
                if (i == SENT_BEFORE_THE_SIGNAL)
                    assertThat(server.handle().destroy()).isTrue();
                try {
                    peer.send(Integer.toString(i).getBytes(UTF_8), Duration.ofMinutes(1));
                    succeeded.add("done " + i);
                } catch (RdmaException failure) {
                    refusal = failure;
                }
            }

            server.awaitExit();

            assertThat(refusal).isNotNull();
            assertThat(succeeded).hasSizeGreaterThanOrEqualTo(SENT_BEFORE_THE_SIGNAL);
            assertThat(server.output().stream().skip(1)).isEqualTo(succeeded);
        }
    }
}
