package io.verbena.cli.support;

import java.net.Socket;
import java.net.SocketException;
import java.util.Optional;

/** The device that {@code -d} comes to for the verbs, and why a better one was passed over. */
public record DeviceChoice(String name, Optional<String> reason) {
    public static final String AUTO = "auto";

    public static DeviceChoice forPeer(String option, Socket peer) throws SocketException {
        if (!option.equals(AUTO)) return new DeviceChoice(option, Optional.empty());
        if (Tcp.isToThisHost(peer)) return new DeviceChoice("shm", Optional.empty());
        throw new CommandFailure(
                "The peer is on another host, and no device here reaches it. Run both ends on one host.");
    }
}
