package io.verbena.memory;

import java.util.Locale;

/** What a lane can be asked to do. Later releases may add members. */
public enum Operation {
    WRITE,
    WRITE_WITH_IMMEDIATE,
    READ,
    DOORBELL,
    COMPARE_AND_SWAP,
    FETCH_AND_ADD;

    /** The operation's name in traces and messages. */
    final String label = name().toLowerCase(Locale.ROOT);

    boolean isAtomic() {
        return this == COMPARE_AND_SWAP || this == FETCH_AND_ADD;
    }
}
