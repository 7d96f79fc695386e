package io.verbena.sockets.programs;

import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** The payloads that a client moves in one pass. Any process can compute them from the number of the pass. */
final class Payloads {
    /** The odd sizes keep the ends of the payloads away from the ends of anybody's buffers. */
    private static final List<Integer> SIZES = List.of(1, 64, 1499, 65_537, (5 << 20) + 3, 7, 300_001, 100);

    static final long BYTES_PER_PASS = SIZES.stream().mapToLong(size -> size).sum();

    /** Programs that limit the size of a message get this limit. */
    static final int MAX_MESSAGE_BYTES = 8 << 20;

    private Payloads() {}

    static List<byte[]> of(int pass) {
        var random = new SplittableRandom(pass);
        return SIZES.stream()
                .map(size -> {
                    byte[] payload = new byte[size];
                    random.nextBytes(payload);
                    return payload;
                })
                .toList();
    }

    static void check(byte[] received, byte[] sent) {
        int mismatch = Arrays.mismatch(received, sent);
        if (mismatch >= 0)
            throw new AssertionError("A payload of %d bytes arrived with %d, and differs at byte %d."
                    .formatted(sent.length, received.length, mismatch));
    }
}
