package io.verbena.cli.support;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Makes text from an untrusted peer safe to print. */
public final class PeerTextSanitizer {
    private static final int MAX_BYTES = 4096;

    private PeerTextSanitizer() {}

    /** Truncates the text, and replaces its control characters. */
    public static String printable(byte[] text) {
        return new String(text, 0, Math.min(text.length, MAX_BYTES), UTF_8)
                .replaceAll("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", "?");
    }
}
