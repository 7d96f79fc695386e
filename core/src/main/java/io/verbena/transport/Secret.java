package io.verbena.transport;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.Arrays;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * What both ends must know to connect. It is proved by challenge and never sent. Whoever records a handshake can try
 * guesses against it, so use a long random one. It decides who may connect; it does not encrypt or sign the traffic.
 */
public final class Secret {
    private static final String ALGORITHM = "HmacSHA256";
    private static final int MAX_FILE_BYTES = 4096;

    private final SecretKeySpec key;

    private Secret(byte[] bytes) {
        if (bytes.length == 0) throw new IllegalArgumentException("A secret cannot be empty.");
        key = new SecretKeySpec(bytes, ALGORITHM);
    }

    public static Secret of(byte[] bytes) {
        return new Secret(bytes);
    }

    /** The text's bytes in UTF-8. */
    public static Secret of(String text) {
        return new Secret(text.getBytes(UTF_8));
    }

    /**
     * A file's bytes, without the line ends that editors and {@code echo} put after them.
     *
     * @throws IllegalArgumentException if it cannot be read, is empty, or has more than 4 KiB
     */
    public static Secret read(Path file) {
        byte[] bytes;
        try (InputStream input = Files.newInputStream(file)) {
            bytes = input.readNBytes(MAX_FILE_BYTES + 1);
        } catch (IOException failure) {
            throw new IllegalArgumentException(
                    "Cannot read the secret in %s. Check that it is a file, and its permissions.".formatted(file),
                    failure);
        }
        int length = bytes.length;
        while (length > 0 && (bytes[length - 1] == '\n' || bytes[length - 1] == '\r')) length--;
        if (length == 0 || bytes.length > MAX_FILE_BYTES) {
            throw new IllegalArgumentException(
                    "The secret in %s must have from 1 to %d bytes. Make one with `openssl rand -hex 32`."
                            .formatted(file, MAX_FILE_BYTES));
        }
        return new Secret(Arrays.copyOf(bytes, length));
    }

    /** For a challenge of the caller's own: the HMAC-SHA256 of a zero byte and the message. */
    public byte[] sign(byte[] message) {
        return prove(ByteBuffer.allocate(1 + message.length).put(1, message).array());
    }

    /** For handshakes, which never begin with a zero byte, so that {@link #sign} cannot be made to forge one. */
    private byte[] prove(byte[] message) {
        try {
            Mac mac = Mac.getInstance(ALGORITHM);
            mac.init(key);
            return mac.doFinal(message);
        } catch (GeneralSecurityException impossible) {
            throw new AssertionError("Every JDK has " + ALGORITHM, impossible);
        }
    }

    /** Does not show it. */
    @Override
    public String toString() {
        return "a secret";
    }
}
