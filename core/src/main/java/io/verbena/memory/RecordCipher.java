package io.verbena.memory;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.internal.access.InternalAccess;
import io.verbena.transport.Secret;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.Arrays;
import javax.crypto.AEADBadTagException;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * Encrypts and signs what a node leaves in a control plane, which may be open to those who lack the secret. It is
 * AES-256-GCM. The nonce is derived from the content, so a record that is published again has the same bytes.
 */
final class RecordCipher {
    private static final int NONCE_BYTES = 12;
    private static final int TAG_BYTES = 16;

    private final Secret secret;
    private final SecretKeySpec key;

    RecordCipher(Secret secret) {
        this.secret = secret;
        this.key = new SecretKeySpec(InternalAccess.prove(secret, "record key".getBytes(UTF_8)), "AES");
    }

    /** Returns the nonce, the ciphertext and the tag, which also covers {@code context}. */
    byte[] seal(String context, byte[] plain) {
        byte[] label = ("record nonce " + plain.length + " " + context).getBytes(UTF_8);
        byte[] nonce = Arrays.copyOf(InternalAccess.prove(secret, join(label, plain)), NONCE_BYTES);
        try {
            return join(nonce, cipher(Cipher.ENCRYPT_MODE, nonce, context).doFinal(plain));
        } catch (GeneralSecurityException impossible) {
            throw new AssertionError("Every JDK has AES-GCM", impossible);
        }
    }

    /** Returns null unless the bytes were sealed with this secret and this context. */
    byte @Nullable [] open(String context, byte[] sealed) {
        if (sealed.length < NONCE_BYTES + TAG_BYTES) return null;
        try {
            return cipher(Cipher.DECRYPT_MODE, sealed, context)
                    .doFinal(sealed, NONCE_BYTES, sealed.length - NONCE_BYTES);
        } catch (AEADBadTagException _) {
            return null;
        } catch (GeneralSecurityException impossible) {
            throw new AssertionError("Every JDK has AES-GCM", impossible);
        }
    }

    private Cipher cipher(int mode, byte[] nonce, String context) throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
        cipher.init(mode, key, new GCMParameterSpec(Byte.SIZE * TAG_BYTES, nonce, 0, NONCE_BYTES));
        cipher.updateAAD(context.getBytes(UTF_8));
        return cipher;
    }

    private static byte[] join(byte[] first, byte[] second) {
        return ByteBuffer.allocate(first.length + second.length)
                .put(first)
                .put(second)
                .array();
    }
}
