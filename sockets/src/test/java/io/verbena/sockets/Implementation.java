package io.verbena.sockets;

import java.util.Map;

/** The sockets on which the contract runs. */
enum Implementation {
    JDK(null),
    /** Ours, on a connection that stays on TCP. */
    TCP("tcp"),
    SHM("auto"),
    /** Ours, on the streams that NICs use. */
    UDP("udp");

    private final String device;

    Implementation(String device) {
        this.device = device;
    }

    Host newHost() {
        return device == null ? Host.PLAIN : new Host(Map.of("VERBENA_DEVICE", device));
    }

    boolean upgrades() {
        return this == SHM || this == UDP;
    }
}
