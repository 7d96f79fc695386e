package io.verbena.cli;

import static io.verbena.cli.CommandThread.DEV_NULL;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@ParameterizedClass
@ValueSource(strings = {"stream", "messaging", "multirail"})
class PipeTest {
    @Parameter
    String via;

    @TempDir
    Path folder;

    private ChildProcess send(String arguments, Path input) {
        return new CommandThread("pipe --via " + via + " " + arguments, input, DEV_NULL).child();
    }

    private ChildProcess listen(String flags, Path output) {
        return new CommandThread("pipe --via " + via + " --listen 127.0.0.1:0" + flags, DEV_NULL, output).child();
    }

    private ChildProcess listen(String flags) {
        return listen(flags, folder.resolve("out"));
    }

    private Path input(int size) throws IOException {
        byte[] bytes = new byte[size];
        new Random(size).nextBytes(bytes);
        return Files.write(folder.resolve("in"), bytes);
    }

    @ParameterizedTest
    @CsvSource({"auto, 0, shm", "auto, 30000001, shm", "udp, 30000001, udp"})
    void everyByteComesOut(String device, int size, String path) throws Exception {
        Path input = input(size);
        try (ChildProcess listener = listen("");
                ChildProcess sender = send("-d %s %s".formatted(device, listener.awaitError("listening on ")), input)) {
            assertThat(sender.awaitSuccess().errors()).containsExactly("path: " + path);
            assertThat(Files.mismatch(input, folder.resolve("out"))).isEqualTo(-1);
            assertThat(listener.awaitSuccess().errors()).hasSize(2).contains("path: " + path);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 30_000_000})
    void aFullDiskFailsBothEnds(int size) throws Exception {
        try (ChildProcess listener = listen("", Path.of("/dev/full"));
                ChildProcess sender = send(listener.awaitError("listening on "), input(size))) {
            Cli.assertFails(sender, 1, "No space left");
            Cli.assertFails(listener, 1, "No space left");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whenOneEndIsKilledTheOtherFailsAlthoughItIsIdle(boolean killSender) throws Exception {
        try (ChildProcess listener = Cli.startProcess("pipe --via " + via + " --listen 127.0.0.1:0");
                ChildProcess sender =
                        Cli.startProcess("pipe --via " + via + " " + listener.awaitError("listening on "))) {
            sender.println("so far");
            listener.awaitOutput("so far");
            (killSender ? sender : listener).kill();

            Cli.assertFails(killSender ? listener : sender, 1, "complete");
        }
    }

    @Test
    void inputThatCannotBeReadFailsBothEnds() throws Exception {
        try (ChildProcess listener = listen("");
                ChildProcess sender = ChildProcess.start(ChildProcess.under(
                        List.of("sh", "-c", "exec \"$@\" < \"$0\"", folder.toString()),
                        Cli.command("pipe --via " + via + " " + listener.awaitError("listening on "))))) {
            Cli.assertFails(sender, 1, "Cannot read the input");
            Cli.assertFails(listener, 1, "incomplete");
        }
    }

    @Test
    void aSenderWithoutTheSecretIsTurnedAwayAndTheListenerGoesOn() throws Exception {
        String flag = " --secret-file " + Files.writeString(folder.resolve("secret"), "sesame\n");
        try (ChildProcess listener = listen(flag)) {
            String address = listener.awaitError("listening on ");
            try (ChildProcess stranger = send(address, DEV_NULL)) {
                Cli.assertFails(stranger, 1, "needs a secret");
            }
            try (ChildProcess friend = send(address + flag, input(10))) {
                friend.awaitSuccess();
            }
            listener.awaitSuccess();
            assertThat(folder.resolve("out")).hasSameBinaryContentAs(folder.resolve("in"));
        }
    }
}
