package io.verbena.provider.cm;

/** The types of {@link CmMessage}, under the specification's names and in the order of their attribute numbers. */
enum CmType {
    /** A caller's request. */
    REQ,
    /** A request or a reply has come, and its answer will take longer. */
    MRA,
    REJ,
    /** A listener's acceptance. */
    REP,
    /** The caller is ready to use the connection. */
    RTU,
    DREQ,
    DREP
}
