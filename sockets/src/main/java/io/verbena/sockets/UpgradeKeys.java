package io.verbena.sockets;

import io.verbena.internal.connection.SocketAddresses;
import io.verbena.transport.Secret;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Derives the proofs and the markers of one attempt. Each depends on the secret, on both ends' nonces, on the addresses of the
 * program's connection, and on the channel that carries the attempt, so that nobody can replay or relay it.
 */
final class UpgradeKeys {
    static final int MARKER_BYTES = 16;

    private static final int FIXED_BYTES = 1 + 2 * 16 + 2 * 18;

    private final @Nullable Secret secret;
    private final InetSocketAddress client;
    private final InetSocketAddress server;
    private final UUID clientNonce;
    private final byte[] channelIdentity;

    UpgradeKeys(
            @Nullable Secret secret,
            InetSocketAddress client,
            InetSocketAddress server,
            UUID clientNonce,
            UpgradeChannel channel) {
        this.secret = secret;
        this.client = client;
        this.server = server;
        this.clientNonce = clientNonce;
        this.channelIdentity = channel.identity();
    }

    UUID clientProof() {
        return UpgradeMessage.getUuid(ByteBuffer.wrap(derive('c', clientNonce)));
    }

    UUID serverProof(UUID serverNonce) {
        return UpgradeMessage.getUuid(ByteBuffer.wrap(derive('s', serverNonce)));
    }

    byte[] clientMarker(UUID serverNonce) {
        return derive('C', serverNonce);
    }

    byte[] serverMarker(UUID serverNonce) {
        return derive('S', serverNonce);
    }

    private byte[] derive(char purpose, UUID serverNonce) {
        ByteBuffer input =
                ByteBuffer.allocate(FIXED_BYTES + channelIdentity.length).put((byte) purpose);
        UpgradeMessage.put(UpgradeMessage.put(input, clientNonce), serverNonce)
                .put(SocketAddresses.toBytes(client))
                .put(SocketAddresses.toBytes(server))
                .put(channelIdentity);
        return Arrays.copyOf(secret != null ? secret.sign(input.array()) : sha256(input.array()), MARKER_BYTES);
    }

    private static byte[] sha256(byte[] input) {
        try {
            return MessageDigest.getInstance("SHA-256").digest(input);
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError("Every JDK has SHA-256", impossible);
        }
    }
}
