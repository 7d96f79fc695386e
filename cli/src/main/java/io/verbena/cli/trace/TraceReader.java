package io.verbena.cli.trace;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import io.verbena.cli.support.CommandFailure;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;

/** Reads a trace of any size in bounded memory. A line that is not a complete record counts as torn. */
final class TraceReader {
    private static final int MAX_LINE_BYTES = 1 << 16;
    private static final int VERSION = 1;

    private final ObjectReader json = new ObjectMapper().reader().with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);
    private final byte[] line = new byte[MAX_LINE_BYTES];
    private final TraceSummary summary;
    private long length;

    TraceReader(TraceSummary summary) {
        this.summary = summary;
    }

    /** Accepts LF, CRLF and CR as line ends. Returns false if the input was empty. */
    boolean read(InputStream input) throws IOException {
        boolean hasBytes = false;
        byte[] chunk = new byte[1 << 16];
        for (int read = input.read(chunk); read >= 0; read = input.read(chunk)) {
            hasBytes |= read > 0;
            for (int i = 0; i < read; i++) {
                if (chunk[i] == '\n' || chunk[i] == '\r') endLine();
                else if (length++ < line.length) line[(int) length - 1] = chunk[i];
            }
        }
        endLine();
        return hasBytes;
    }

    private void endLine() {
        if (length == 0) return;
        try {
            if (length > line.length) summary.tornLines++;
            else addRecord(json.readTree(new ByteArrayInputStream(line, 0, (int) length)));
        } catch (IOException _) {
            summary.tornLines++;
        }
        length = 0;
    }

    private void addRecord(JsonNode record) {
        if (record.isMissingNode()) return; // A blank line.
        if (record.path("v").asLong() > VERSION) {
            throw new CommandFailure("This trace has the version %s, and this release reads %d. Use a newer verbena."
                    .formatted(record.get("v"), VERSION));
        }
        JsonNode time = record.path("t");
        JsonNode bytes = record.path("bytes");
        if (isLong(time)
                && isLong(bytes)
                && bytes.longValue() >= 0
                && record.path("op").isTextual()
                && isName(record.path("self"))
                && isName(record.path("node"))) {
            summary.add(
                    time.longValue(),
                    nameIn(record, "op"),
                    nameIn(record, "self"),
                    nameIn(record, "node"),
                    bytes.longValue());
        } else {
            summary.tornLines++;
        }
    }

    private static boolean isLong(JsonNode value) {
        return value.isIntegralNumber() && value.canConvertToLong();
    }

    private static boolean isName(JsonNode value) {
        return value.isTextual() || value.isIntegralNumber();
    }

    private static String nameIn(JsonNode record, String field) {
        String name = record.path(field).asText();
        return name.substring(0, Math.min(name.length(), 64));
    }
}
