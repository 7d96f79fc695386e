package io.verbena.sockets;

import java.util.Map;

/** The sockets on which the contract runs. */
enum SocketImplementation {
    JDK(null),
    /** Ours, on a connection that stays on TCP. */
    TCP("tcp"),
    SHM("auto"),
    /** Ours, on the streams that NICs use. */
    UDP("udp");

    private final String device;

    SocketImplementation(String device) {
        this.device = device;
    }

    SocketHost newHost() {
        return device == null ? SocketHost.PLAIN : new SocketHost(Map.of("VERBENA_DEVICE", device));
    }

    boolean upgrades() {
        return this == SHM || this == UDP;
    }
}
