package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;

/** The messages for a caller that could not connect, each with its causes and a remedy. */
public final class ConnectFailures {
    /** The remedy for a TCP port that neither accepts nor refuses. */
    public static final String SILENT_PORT_REMEDY =
            "Check the address, that the host is up and not overloaded, and that no firewall drops TCP to that port.";

    private ConnectFailures() {}

    /** Returns the message for a peer to which every path has failed, given the reason for each path. */
    public static String noPath(String peerName, Collection<String> reasons) {
        return "Cannot reach %s: %s.".formatted(peerName, join(reasons));
    }

    static RdmaException linkFailed(String peerName, boolean isOnTcp, Collection<String> reasons, IOException cause) {
        Collection<String> why = reasons.isEmpty() ? List.of("the two ends have no device in common") : reasons;
        String message = isOnTcp
                ? "Cannot connect to %s (%s). Check the address, and the listener's log.".formatted(peerName, join(why))
                : noPath(peerName, why);
        return new RdmaException(RdmaException.Kind.UNAVAILABLE, message, cause);
    }

    static String helloUnanswered(String peerName, Duration timeout) {
        return "%s did not answer within %s. Check the address, and that the peer runs and polls. `verbena doctor` tests the network."
                .formatted(peerName, OptionChecks.time(timeout));
    }

    static String unfinished(String peerName, Duration timeout, Collection<String> reasons, boolean isProbing) {
        String remedy = isProbing
                ? "The peer had answered the handshake. `verbena doctor` finds what stops the probe."
                : "Check that it runs and polls, and that the address is its present one.";
        return "Cannot connect to %s within %s (%s). %s"
                .formatted(peerName, OptionChecks.time(timeout), join(reasons), remedy);
    }

    /** A reason that came from an exception is a sentence, whose full stop would stand beside the message's own. */
    private static String join(Collection<String> reasons) {
        return reasons.stream().map(reason -> reason.replaceFirst("\\.$", "")).collect(Collectors.joining("; "));
    }
}
