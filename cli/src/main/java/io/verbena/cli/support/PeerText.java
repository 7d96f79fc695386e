package io.verbena.cli.support;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Text that a peer has sent. */
public final class PeerText {
    private static final int MAX_BYTES = 4096;

    private PeerText() {}

    /** Control characters are replaced, so that it is safe to print. */
    public static String printable(byte[] text) {
        return new String(text, 0, Math.min(text.length, MAX_BYTES), UTF_8)
                .replaceAll("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", "?");
    }
}
