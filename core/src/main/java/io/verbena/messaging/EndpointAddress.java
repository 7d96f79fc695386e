package io.verbena.messaging;

import io.verbena.internal.connection.PeerAddress;
import java.util.Base64;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Everything that a peer needs to connect to an endpoint, while that endpoint is open. Pass it by any means. */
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

    /** Returns the identity that the endpoint drew at random when it opened. */
    public UUID identity() {
        return address.identity();
    }

    /** Returns 26 bytes, 39 more for each RDMA device, and 20 more for {@code tcp}. */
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

    /** Returns one word that is safe in a URL, a file name and a shell. */
    @Override
    public String toString() {
        return Base64.getUrlEncoder().withoutPadding().encodeToString(toBytes());
    }
}
