package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.Gid;
import io.verbena.testing.ChildProcess;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PingPongTest {
    @ParameterizedTest
    @CsvSource({
        "-d shm, 4096",
        "-d udp -c -e --exchange sideway -s 9000, 9000",
        "-d udp --type ud, 1024",
        "-d shm --type uc -e -c -s 20000, 20000",
        "-d shm --type ud -c -t -r 1, 1024",
        "-d shm --exchange sideway --mtu 4096 -l 2 -i 1 -g 0 -s 0, 0"
    })
    void twoEndsPlayAndPrintRdmaCoresLines(String flags, long size) throws Exception {
        try (ChildProcess server = Cli.start("pingpong -p 0 -n 50 " + flags);
                ChildProcess client =
                        Cli.start("pingpong --iter 50 -p " + Cli.portOf(server) + " " + flags + " 127.0.0.1")) {
            for (ChildProcess end : List.of(client, server)) {
                List<String> lines = end.awaitSuccess().output();
                assertThat(lines.get(0))
                        .matches("  local address:  LID 0x\\w{4}, QPN 0x\\w{6}, PSN 0x\\w{6}, GID \\S+");
                assertThat(lines.get(2))
                        .matches(100 * size + " bytes in \\d+\\.\\d\\d seconds = \\d+\\.\\d\\d Mbit/sec");
                assertThat(lines.get(3)).matches("50 iters in \\d+\\.\\d\\d seconds = \\d+\\.\\d\\d usec/iter");
                assertThat(lines.stream()
                                .filter(line ->
                                        line.matches("(Min|Max|Average) time between receive completions = .* usec")))
                        .hasSize(flags.contains("-t ") ? 3 : 0);
            }
            assertThat(client.awaitOutput("  remote address: ")).isEqualTo(server.awaitOutput("  local address:  "));
        }
    }

    @Test
    void theCheckFindsPagesThatWereNotSent() throws Exception {
        try (ChildProcess server = Cli.start("pingpong -d shm -p 0 -n 2 -c -s 8k");
                ChildProcess client = Cli.start("pingpong -d shm -n 2 -s 8k 127.0.0.1 -p " + Cli.portOf(server))) {
            assertThat(server.awaitExit()).isEqualTo(1);
            assertThat(server.output()).endsWith("invalid data in page 0", "invalid data in page 1");
            client.awaitSuccess();
        }
    }

    @Test
    void aPeerThatLeavesBeforeItsLastAcknowledgementIsNoFailure() throws Exception {
        try (ChildProcess server = Cli.start("pingpong -d shm -p 0 -n 1");
                var socket = new Socket(InetAddress.getLoopbackAddress(), Cli.portOf(server));
                Device device = Device.open("shm")) {
            CompletionQueue completions = device.newCompletionQueue(4);
            ProtectionDomain domain = device.newDomain();
            RcQueuePair pair = domain.newRcQueuePair(completions, QueuePairOptions.defaults());
            QueuePairAddress own = pair.address();
            socket.getOutputStream()
                    .write("0000:%06x:%06x:%s\0done\0"
                            .formatted(
                                    own.number(),
                                    own.psn(),
                                    HexFormat.of().formatHex(own.gid().toBytes()))
                            .getBytes(StandardCharsets.US_ASCII));
            String[] peer =
                    new String(socket.getInputStream().readNBytes(51), StandardCharsets.US_ASCII).split(":", -1);
            pair.connect(own.toBuilder()
                    .number(Integer.parseInt(peer[1], 16))
                    .psn(Integer.parseInt(peer[2], 16))
                    .gid(Gid.fromBytes(HexFormat.of().parseHex(peer[3])))
                    .build());

            // With no receive posted, the server's reply is never acknowledged.
            pair.trySend(1, domain.allocate(8), 0, 8);
            assertThat(completions.await(Completion::checkSuccess, 1, Duration.ofSeconds(30)))
                    .isEqualTo(1);
            pair.close();

            assertThat(server.awaitSuccess().output().getLast()).startsWith("1 iters in");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "0000:0000, true, before its address was complete",
        "GET / HTTP/1.1, false, --exchange",
        "'', false, within 10 s"
    })
    void aTruncatedForeignOrMissingRecordEndsInAClearError(String reply, boolean thenEnd, String hint)
            throws Exception {
        try (var listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                ChildProcess client = Cli.start("pingpong -d shm 127.0.0.1 -p " + listener.getLocalPort());
                Socket socket = listener.accept()) {
            socket.getOutputStream().write(reply.getBytes(StandardCharsets.US_ASCII));
            if (thenEnd) socket.shutdownOutput();

            Cli.assertFails(client, 1, hint);
        }
    }

    @Test
    void theConnectTimeoutSaysHowLongASilentPeerIsWaitedFor() throws Exception {
        try (var silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                ChildProcess client =
                        Cli.startWithTimeout("1500ms", "pingpong -d shm 127.0.0.1 -p " + silent.getLocalPort())) {
            Cli.assertFails(client, 1, "within 1.5 s");
        }
        // Datagrams are not acknowledged, so silence is all that shows of a peer that has stopped playing.
        try (ChildProcess server = Cli.startWithTimeout("5s", "pingpong -d shm --type ud -p 0 -n 3");
                ChildProcess client = Cli.start("pingpong -d shm --type ud -n 2 127.0.0.1 -p " + Cli.portOf(server))) {
            client.awaitSuccess();
            Cli.assertFails(server, 1, "After 2 round trips, nothing came for 5 s");
        }
    }

    @Test
    void aPortInUseAndUnequalSizesEndInAClearError() throws Exception {
        try (ChildProcess server = Cli.start("pingpong -d shm -p 0 -s 10")) {
            int port = Cli.portOf(server);
            try (ChildProcess second = Cli.start("pingpong -d shm -p " + port)) {
                Cli.assertFails(second, 1, "Use a free port");
            }
            try (ChildProcess client = Cli.start("pingpong -d shm -s 11 127.0.0.1 -p " + port)) {
                Cli.assertFails(client, 1, "same --size");
                Cli.assertFails(server, 1, "LOC_LEN_ERR");
            }
        }
    }
}
