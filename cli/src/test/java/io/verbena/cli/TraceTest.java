package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.testing.ChildProcess;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TraceTest {
    @TempDir
    Path folder;

    private static String line(long millis, String operation, int node, long bytes) {
        return "{\"v\":1,\"t\":%d,\"tag\":\"a\",\"pid\":1,\"op\":\"%s\",\"self\":0,\"node\":%d,\"bytes\":%d}\n"
                .formatted(millis * 1_000_000, operation, node, bytes);
    }

    private static JsonNode sum(String files) throws Exception {
        try (ChildProcess trace = Cli.start("trace --json " + files)) {
            return new ObjectMapper().readTree(trace.awaitSuccess().output().getFirst());
        }
    }

    @Test
    void itSumsByOperationPairAndTimeAndCountsWhatIsTorn() throws Exception {
        Path first = Files.writeString(
                folder.resolve("first"),
                line(3, "read", 1, 100) + "{\"v\":1,\"t\":4\n\n"
                        + line(1, "write", 2, 1 << 20).replace("\n", "\r\n") + "x".repeat(100_000) + "\n"
                        + line(1, "read", 1, -1));
        Path second = Files.writeString(
                folder.resolve("second"),
                "\ufeff" + line(3, "read", 2, 5) + "\0\0\0\0{\n"
                        + line(9, "read", 2, 12345).substring(0, 60));

        JsonNode sum = sum(first + " " + second);
        assertThat(List.of(sum.get("records").asInt(), sum.get("torn_lines").asInt()))
                .containsExactly(3, 5);
        assertThat(sum.get("operations"))
                .map(JsonNode::toString)
                .containsExactly(
                        "{\"op\":\"write\",\"records\":1,\"bytes\":1048576}",
                        "{\"op\":\"read\",\"records\":2,\"bytes\":105}");
        assertThat(sum.get("pairs").get(0).toString())
                .isEqualTo("{\"self\":\"0\",\"node\":\"2\",\"records\":2,\"bytes\":1048581}");
        assertThat(sum.get("intervals").get(0).get("mib_per_s").asDouble()).isEqualTo(1000);
        assertThat(sum.get("intervals").get(1).get("second").asDouble()).isEqualTo(0.002);
        try (ChildProcess table = Cli.start("trace " + first)) {
            assertThat(table.awaitSuccess().output())
                    .contains("records: 2", "torn lines: 3")
                    .anyMatch(row -> row.matches("0 -> 2 +1 +1,048,576"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n", "\r"})
    void anyLineEndIsRead(String end) throws Exception {
        String lines = line(1, "read", 1, 10) + line(2, "read", 1, 20) + line(3, "read", 1, 30);

        JsonNode sum = sum("" + Files.writeString(folder.resolve("trace"), lines.replace("\n", end)));

        assertThat(List.of(sum.get("records").asInt(), sum.get("torn_lines").asInt()))
                .containsExactly(3, 0);
    }

    @Test
    void aFileManyTimesTheHeapIsStreamed() throws Exception {
        Path file = folder.resolve("large");
        try (var output = Files.newBufferedWriter(file)) {
            for (int i = 0; i < 700_000; i++) output.write(line(i, "write", i % 3, 10));
        }
        List<String> command = new ArrayList<>(Cli.command("trace " + file));
        command.add(1, "-Xmx16m");
        try (ChildProcess trace = ChildProcess.start(command)) {
            assertThat(trace.awaitSuccess().output())
                    .contains("records: 700000", "bytes: 7000000")
                    .hasSizeLessThan(60);
        }
    }

    @Test
    void itReadsWhatEachTransportWrites() throws Exception {
        Path file = folder.resolve("trace");
        var command =
                new ProcessBuilder(Cli.command("perf put-bw get-bw msg-bw multirail-bw --seconds 0.01 --warm-up 0"));
        command.environment().putAll(Map.of("VERBENA_TRACE", "" + file, "VERBENA_TRACE_TAG", "a \"tag\"\t\\"));
        try (ChildProcess perf = ChildProcess.start(command)) {
            perf.awaitSuccess();
        }

        JsonNode sum = sum("" + file);
        assertThat(sum.get("torn_lines").asInt()).isZero();
        assertThat(sum.get("operations").findValuesAsText("op"))
                .containsExactlyInAnyOrder("write", "read", "doorbell", "message", "transfer");
        assertThat(new ObjectMapper()
                        .readTree(Files.readAllLines(file).getFirst())
                        .get("tag")
                        .asText())
                .isEqualTo("a \"tag\"\t\\");
    }

    @Test
    void whatIsNoTraceIsNamed() throws Exception {
        Map<Path, String> hints = Map.of(
                folder.resolve("missing"),
                "no such file",
                folder,
                "Cannot read",
                Files.writeString(folder.resolve("text"), "a\nb\n"),
                "No line of",
                Files.writeString(folder.resolve("torn"), "{\"v\":1,\"t"),
                "No line of",
                Files.writeString(folder.resolve("blank"), "\r\n"),
                "No line of",
                Files.writeString(folder.resolve("newer"), "{\"v\":2}"),
                "newer verbena");
        for (var hint : hints.entrySet()) {
            try (ChildProcess trace = Cli.start("trace " + hint.getKey())) {
                Cli.assertFails(trace, 1, hint.getValue());
            }
        }
        assertThat(sum("" + Files.createFile(folder.resolve("empty")))
                        .get("records")
                        .asInt())
                .isZero();
    }
}
