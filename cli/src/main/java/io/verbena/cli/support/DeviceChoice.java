package io.verbena.cli.support;

import io.verbena.base.Capability;
import io.verbena.base.PortState;
import io.verbena.base.RdmaException;
import io.verbena.verbs.Device;
import java.net.Socket;
import java.net.SocketException;
import java.util.Optional;

/** The device that {@code -d} resolves to for the verbs, and the reason why a better device was not used. */
public record DeviceChoice(String name, Optional<String> reason) {
    public static final String AUTO = "auto";

    public static DeviceChoice forPeer(String option, Socket peer) throws SocketException {
        if (!option.equals(AUTO)) return new DeviceChoice(option, Optional.empty());
        if (TcpSetup.isToThisHost(peer)) return new DeviceChoice("shm", Optional.empty());
        return Device.names().stream()
                .filter(name -> !name.equals("shm") && !name.equals("udp") && isActive(name))
                .map(name -> new DeviceChoice(name, Optional.of("the peer is on another host")))
                .findFirst()
                .orElse(new DeviceChoice("udp", Optional.of("the peer is on another host, and no NIC here is active")));
    }

    /** Returns the device name for the peer of an end that named {@code option}. A local UDP address is dropped. */
    public static String forRemoteEnd(String option) {
        return option.startsWith("udp:") ? "udp" : option;
    }

    private static boolean isActive(String name) {
        try (Device device = Device.open(name)) {
            return device.supports(Capability.CONNECT_BY_ADDRESS)
                    && device.ports().stream().anyMatch(port -> port.state() == PortState.ACTIVE);
        } catch (RdmaException _) {
            return false;
        }
    }
}
