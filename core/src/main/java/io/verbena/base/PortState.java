package io.verbena.base;

/** The logical state of a port. Only an active port carries traffic. */
public enum PortState {
    DOWN,
    /** The link is up, but no subnet manager has configured the port. */
    INITIALIZING,
    ARMED,
    ACTIVE
}
