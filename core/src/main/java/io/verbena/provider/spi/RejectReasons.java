package io.verbena.provider.spi;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.base.RdmaException.Kind;

/** The reasons in a connection manager's REJ message (IBTA vol. 1, 12.6.7.2), and what they mean to a user. */
public final class RejectReasons {
    public static final int NO_QUEUE_PAIR = 1;
    public static final int NO_RESOURCES = 3;
    public static final int TIMEOUT = 4;
    public static final int NO_LISTENER = 8;
    public static final int TRANSPORT = 9;
    public static final int STALE_CONNECTION = 10;
    public static final int GID = 12;
    public static final int MTU = 26;
    public static final int RESPONDER_RESOURCES = 27;
    public static final int BY_PROGRAM = 28;

    private RejectReasons() {}

    public static RdmaException explain(String peer, int reason, byte[] privateData) {
        return switch (reason) {
            case NO_LISTENER ->
                new RdmaException(
                        Kind.UNAVAILABLE,
                        "Nobody listens at %s. Check the address and the port, and that the server uses the RDMA connection manager on the device with that address."
                                .formatted(peer));
            case NO_QUEUE_PAIR, NO_RESOURCES ->
                new RdmaException(
                        Kind.EXHAUSTED, "%s has no room for another connection now. Try again later.".formatted(peer));
            case TIMEOUT ->
                new RdmaException(
                        Kind.TIMED_OUT,
                        "%s has given up waiting for this end. Answer sooner, or raise the peer's timeout."
                                .formatted(peer));
            case BY_PROGRAM ->
                new RdmaException(Kind.REFUSED, "%s has rejected the connection%s".formatted(peer, quote(privateData)));
            default ->
                new RdmaException(
                        Kind.REFUSED,
                        "%s has rejected the connection with reason %d: %s."
                                .formatted(peer, reason, meaningOf(reason)));
        };
    }

    private static String meaningOf(int reason) {
        return switch (reason) {
            case TRANSPORT -> "it takes no RC connections on that port";
            case STALE_CONNECTION -> "it still had a connection to this queue pair. Connect again";
            case GID ->
                "the addresses in the request are not those that the packet had. Connect without NAT in between";
            case MTU -> "it cannot carry the MTU. Lower maxMtu in the queue pair's options";
            case RESPONDER_RESOURCES -> "the read depths do not suit it. Change readDepth in the queue pair's options";
            default -> "see the list in the InfiniBand specification, 12.6.7.2";
        };
    }

    /** Private data is shown only if it is text, with nothing in it that could forge a line of a log. */
    private static String quote(byte[] privateData) {
        String text = new String(privateData, UTF_8).replaceFirst("\\x00+$", "");
        return text.matches("[^\\p{C}\\p{Zl}\\p{Zp}\\uFFFD]+") ? ": \"" + text + "\"." : ". Its log may say why.";
    }
}
