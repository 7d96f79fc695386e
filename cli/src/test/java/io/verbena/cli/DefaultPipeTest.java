package io.verbena.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code pipe} without {@code --via}, which is a stream. */
class DefaultPipeTest {
    @Test
    void itFallsBackToTcpAndSaysWhy() throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe -d tcp --listen 127.0.0.1:0");
                ChildProcess sender = ChildProcess.start(List.of(
                        "sh",
                        "-c",
                        "echo text | "
                                + ChildProcess.quote(Cli.command("pipe " + listener.awaitError("listening on ")))))) {
            assertThat(sender.awaitSuccess().errors()).containsExactly("path: tcp (shm: the peer does not use shm)");
            assertThat(listener.awaitSuccess().output()).containsExactly("text");
        }
    }

    @Test
    void onTcpAKilledSenderIsStillNoEnd() throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --listen 127.0.0.1:0");
                ChildProcess sender = Cli.startProcess("pipe -d tcp " + listener.awaitError("listening on "))) {
            sender.println("so far");
            listener.awaitOutput("so far");
            sender.kill();
            Cli.assertFails(listener, 1, "incomplete");
        }
    }

    @Test
    void aPlainTcpSenderIsServedAndGetsNoAck() throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --listen 127.0.0.1:0");
                var sender = new Socket(InetAddress.getLoopbackAddress(), Cli.portOf(listener))) {
            sender.getOutputStream().write("text".getBytes(UTF_8));
            sender.shutdownOutput();
            assertThat(sender.getInputStream().readAllBytes()).isEmpty();
            assertThat(listener.awaitSuccess().output()).containsExactly("text");
        }
    }

    @Test
    void aPortProbeIsNoSender() throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --listen 127.0.0.1:0")) {
            int port = Cli.portOf(listener);
            new Socket(InetAddress.getLoopbackAddress(), port).close();
            try (ChildProcess sender = ChildProcess.start(
                    List.of("sh", "-c", "echo text | " + ChildProcess.quote(Cli.command("pipe 127.0.0.1:" + port))))) {
                sender.awaitSuccess();
            }
            assertThat(listener.awaitSuccess().output()).containsExactly("text");
        }
    }

    @Test
    @Tag("system")
    void onATerminalItShowsBytesAndRate() throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --listen 127.0.0.1:0")) {
            String send = "(echo one; sleep 2; echo two) | "
                    + ChildProcess.quote(Cli.command("pipe " + listener.awaitError("listening on ")));
            try (ChildProcess terminal =
                    ChildProcess.start(List.of("script", "--quiet", "--return", "--command", send, "/dev/null"))) {
                assertThat(terminal.awaitSuccess().output()).anyMatch(line -> line.matches(".*0.0 MiB, .* MiB/s.*"));
            }
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "pipe | 2 | either",
                "pipe --via pigeon localhost:1 | 2 | pigeon",
                "pipe -d mlx9_9 --listen 127.0.0.1:0 | 1 | mlx9_9"
            })
    void aMistakeGivesItsStatusAndAShortMessage(String arguments, int status, String hint) throws Exception {
        try (ChildProcess pipe = Cli.start(arguments)) {
            Cli.assertFails(pipe, status, hint);
        }
    }
}
