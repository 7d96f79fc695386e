package io.verbena.faults;

enum TransportKind {
    MESSAGING,
    MEMORY,
    MULTIRAIL,
    STREAM
}
