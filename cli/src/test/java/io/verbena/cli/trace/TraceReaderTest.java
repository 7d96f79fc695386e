package io.verbena.cli.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.cli.support.CommandFailure;
import io.verbena.testing.ByteMutator;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;

class TraceReaderTest {
    private static final byte[] LINE =
            "{\"v\":1,\"t\":81234567890,\"tag\":\"a\",\"pid\":4242,\"op\":\"read\",\"self\":2,\"node\":\"n\\n\\u2028\",\"bytes\":4096}"
                    .getBytes(UTF_8);

    @Test
    void aDamagedLineIsCountedOrTornAndForgesNoLineOfTheReport() throws IOException {
        var summary = new TraceSummary();
        for (int seed = 0; seed < 20_000; seed++) {
            try {
                new TraceReader(summary).read(new ByteArrayInputStream(ByteMutator.mutate(LINE, seed)));
            } catch (CommandFailure refusal) {
                assertThat(refusal).hasMessageContaining("version");
            }
        }
        var report = new StringWriter();
        TraceReport.print(summary, new PrintWriter(report));

        assertThat(summary.total.records).isPositive();
        assertThat(summary.total.records + summary.tornLines).isGreaterThan(19_900);
        assertThat(report.toString()).contains("2 -> n??").doesNotContain("\u2028");
    }
}
