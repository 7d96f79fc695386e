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
    URGENT_DATA("it uses TCP's urgent data");

    final String explanation;

    TcpReason(String explanation) {
        this.explanation = explanation;
    }

    /** Returns whether a later attempt may succeed. */
    boolean isTemporary() {
        return this == NOT_ACCEPTED || this == BUSY;
    }
}
