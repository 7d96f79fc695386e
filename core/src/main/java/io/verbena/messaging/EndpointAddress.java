package io.verbena.messaging;

import io.verbena.internal.connection.PeerAddress;
import java.util.Base64;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** All that is needed to connect to an endpoint, for as long as that stays open. Pass it by any means. */
public final class EndpointAddress {
    final PeerAddress address;

    EndpointAddress(PeerAddress address) {
        this.address = address;
    }

    /** Reads what {@link #toBytes} wrote. Throws {@link IllegalArgumentException} for anything else. */
    public static EndpointAddress fromBytes(byte[] bytes) {
        return new EndpointAddress(PeerAddress.fromBytes(bytes));
    }

    /** Reads what {@link #toString} wrote. Throws {@link IllegalArgumentException} for anything else. */
    public static EndpointAddress parse(String text) {
        if (!text.strip().matches("[\\w-]*")) {
            throw new IllegalArgumentException(
                    "This is not an endpoint's address, which has only letters, digits, - and _.");
        }
        return fromBytes(Base64.getUrlDecoder().decode(text.strip()));
    }

    /** The endpoint's identity, which it draws at random when it opens. */
    public UUID identity() {
        return address.identity();
    }

    /** 26 bytes, and 39 for each device. */
    public byte[] toBytes() {
        return address.toBytes();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof EndpointAddress that && address.equals(that.address);
    }

    @Override
    public int hashCode() {
        return address.hashCode();
    }

    /** One word that is safe in a URL, a file name and a shell. */
    @Override
    public String toString() {
        return Base64.getUrlEncoder().withoutPadding().encodeToString(toBytes());
    }
}
