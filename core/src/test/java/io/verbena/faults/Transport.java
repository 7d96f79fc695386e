package io.verbena.faults;

enum Transport {
    MESSAGING,
    MEMORY,
    MULTIRAIL,
    STREAM
}
