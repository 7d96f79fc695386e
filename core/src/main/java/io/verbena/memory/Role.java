package io.verbena.memory;

/** What a node is in its deployment. Both kinds have a region. Later releases may add members. */
public enum Role {
    SERVER,
    CLIENT
}
