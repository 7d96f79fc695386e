package io.verbena.transport;

import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.Arrays;
import java.util.List;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * A shared secret that both ends must know to connect. Each end proves by challenge and response that it knows the
 * secret, which is never sent. Someone who records a handshake can test guesses against it, so use a long random
 * secret. The secret only decides who may connect: it does not encrypt or sign the traffic.
 */
public final class Secret {
    private static final String ALGORITHM = "HmacSHA256";
    private static final int MAX_FILE_BYTES = 4096;

    private static final String REMEDY = "Make one with `openssl rand -hex 32`.";
    private static final String BYTE_ORDER_MARK = "\ufeff";

    private final SecretKeySpec key;

    private Secret(byte[] bytes) {
        if (bytes.length == 0) throw new IllegalArgumentException("A secret cannot be empty.");
        key = new SecretKeySpec(bytes, ALGORITHM);
    }

    public static Secret of(byte[] bytes) {
        return new Secret(bytes);
    }

    /**
     * Returns the secret that consists of the text's UTF-8 bytes.
     *
     * @throws IllegalArgumentException if the text is empty or blank
     */
    public static Secret of(String text) {
        if (isBlank(text)) throw new IllegalArgumentException("A secret cannot be empty or blank. " + REMEDY);
        return new Secret(text.getBytes(UTF_8));
    }

    /**
     * Reads a secret from a file, without the byte order mark and the trailing line ends that editors and {@code echo}
     * add. UTF-16 text with a byte order mark, as PowerShell writes it, gives the same secret as the text in UTF-8.
     *
     * @throws IllegalArgumentException if the file cannot be read, is empty or blank, or is larger than 4 KiB
     */
    public static Secret read(Path file) {
        if (file.toString().isBlank())
            throw new IllegalArgumentException("The name of the secret's file is empty. Give the file's path.");
        byte[] bytes;
        try (InputStream input = Files.newInputStream(file)) {
            bytes = input.readNBytes(MAX_FILE_BYTES + 1);
        } catch (IOException failure) {
            throw new IllegalArgumentException(
                    "Cannot read the secret in %s. Check that it is a file, and its permissions.".formatted(file),
                    failure);
        }
        byte[] content = withoutByteOrderMark(bytes);
        if (bytes.length > MAX_FILE_BYTES || isBlank(new String(content, UTF_8))) {
            throw new IllegalArgumentException("The secret in %s must have from 1 to %d bytes, and not only blanks. %s"
                    .formatted(file, MAX_FILE_BYTES, REMEDY));
        }
        int length = content.length;
        while (content[length - 1] == '\n' || content[length - 1] == '\r') length--;
        return new Secret(Arrays.copyOf(content, length));
    }

    /** Leaves the bytes unchanged if they start like a byte order mark but are not valid in that mark's encoding. */
    private static byte[] withoutByteOrderMark(byte[] bytes) {
        for (Charset charset : List.of(UTF_8, UTF_16LE, UTF_16BE)) {
            String text = new String(bytes, charset);
            if (text.startsWith(BYTE_ORDER_MARK) && Arrays.equals(text.getBytes(charset), bytes))
                return text.substring(1).getBytes(UTF_8);
        }
        return bytes;
    }

    private static boolean isBlank(String text) {
        return text.matches("[\\p{Z}\\p{Cf}\\s\\x00]*");
    }

    /** Returns the HMAC-SHA256 of a zero byte followed by {@code message}, for the caller's own challenges. */
    public byte[] sign(byte[] message) {
        return prove(ByteBuffer.allocate(1 + message.length).put(1, message).array());
    }

    /** Signs a handshake. A handshake never begins with a zero byte, so {@link #sign} cannot forge this signature. */
    private byte[] prove(byte[] message) {
        try {
            Mac mac = Mac.getInstance(ALGORITHM);
            mac.init(key);
            return mac.doFinal(message);
        } catch (GeneralSecurityException impossible) {
            throw new AssertionError("Every JDK has " + ALGORITHM, impossible);
        }
    }

    boolean isSameAs(Secret other) {
        return key.equals(other.key);
    }

    /** Returns a fixed text that does not reveal the secret. */
    @Override
    public String toString() {
        return "a secret";
    }
}
