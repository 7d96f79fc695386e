package io.verbena.internal.metrics;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.testing.ChildProcess;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class WireTraceTest {
    @TempDir
    Path folder;

    /** Traces from several threads, and exits without closing. */
    static final class Writer {
        private Writer() {}

        public static void main(String[] arguments) {
            WireTrace trace = WireTrace.open(Path.of(arguments[0]), "tag", System::nanoTime);
            IntStream.range(0, 50_000).parallel().forEach(i -> trace.record("write", "0", "1", i));
            System.out.println("alive");
        }
    }

    @Test
    void linesOfSeveralProcessesDoNotMixAndAreAllThereAtExit() throws Exception {
        Path file = Files.writeString(folder.resolve("trace"), "{\"v\":1,\"t");
        try (ChildProcess first = ChildProcess.java(Writer.class, "" + file);
                ChildProcess second = ChildProcess.java(Writer.class, "" + file)) {
            first.awaitSuccess();
            second.awaitSuccess();
        }
        List<String> lines = Files.readAllLines(file).stream()
                .filter(line -> !line.isEmpty())
                .toList();
        assertThat(lines).hasSize(100_001).startsWith("{\"v\":1,\"t");
        assertThat(lines.stream()
                        .skip(1)
                        .allMatch(Pattern.compile(
                                        "\\{\"v\":1,\"t\":\\d+,\"tag\":\"tag\",\"pid\":\\d+,\"op\":\"write\",\"self\":0,\"node\":1,\"bytes\":\\d+}")
                                .asMatchPredicate()))
                .isTrue();
    }

    @Test
    void aLineIsFlushedByTimeAndAnyTagIsEscaped() throws Exception {
        Path file = folder.resolve("trace");
        WireTrace trace = WireTrace.open(file, "\"\\\né\ud800", () -> 5);
        Thread.currentThread().interrupt();
        trace.record("read", "1", "2", 3);
        assertThat(Thread.interrupted()).isTrue();
        for (int looks = 0; looks < 6000 && Files.size(file) == 0; looks++) Thread.sleep(10);

        assertThat(Files.readString(file))
                .startsWith("{\"v\":1,\"t\":5,\"tag\":\"\\u0022\\u005c\\u000a\\u00e9\\ud800\",")
                .endsWith("\"bytes\":3}\n");
        trace.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/dev/full", "/no/such/folder/trace"})
    void aFileThatCannotBeWrittenStopsTheTraceAndNotTheProgram(String file) throws InterruptedException {
        try (ChildProcess writer = ChildProcess.java(Writer.class, file)) {
            assertThat(writer.awaitSuccess().output()).containsExactly("alive");
            assertThat(writer.errors())
                    .filteredOn(line -> line.contains("The trace has stopped: cannot write " + file))
                    .hasSize(1);
        }
    }

    @Test
    void anErrorInMidLineTearsNoLine() throws Exception {
        Path file = folder.resolve("trace");
        var calls = new AtomicInteger();
        WireTrace trace = WireTrace.open(file, "tag", () -> {
            if (calls.getAndIncrement() == 0) throw new OutOfMemoryError("passing");
            return 5;
        });

        assertThatThrownBy(() -> trace.record("read", "1", "2", 3)).hasMessage("passing");
        trace.record("read", "1", "2", 3);
        trace.close();

        assertThat(Files.readString(file)).startsWith("{\"v\":1,\"t\":5,").hasLineCount(1);
    }
}
