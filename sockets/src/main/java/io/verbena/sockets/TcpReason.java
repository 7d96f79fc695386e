package io.verbena.sockets;

/** Why a connection has stayed on TCP. Each reason has a counter. The positions are on the wire. */
enum TcpReason {
    FAILED("the upgrade has failed"),
    NO_AGENT("the server has no agent"),
    NOT_ASKED("the client has not asked for an upgrade"),
    EXCLUDED("VERBENA_SOCKETS_PORTS or VERBENA_SOCKETS_NETWORKS leaves it out"),
    CLOSED_EARLY("it ended before its upgrade"),
    NOT_ACCEPTED("the server has not accepted it, or a proxy lies in between"),
    BUSY("an end was too slow to answer or to read"),
    SECRET("the two ends have different secrets"),
    OTHER_USER("the two ends run as different users"),
    NO_DEVICE("the two ends have neither shared memory nor an RDMA device in common"),
    URGENT_DATA("it uses TCP's urgent data"),
    NO_ANSWER("no agent with an RDMA device answers on the server's host");

    final String explanation;

    TcpReason(String explanation) {
        this.explanation = explanation;
    }

    /** Returns how many attempts a client makes while they fail for this reason. Twenty take about two minutes. */
    int maxAttempts() {
        return switch (this) {
            case NOT_ACCEPTED, BUSY -> 20;
            // A server that has just started, or is short of processor time, answers within the five seconds that these
            // take.
            case NO_ANSWER -> 10;
            default -> 1;
        };
    }
}
