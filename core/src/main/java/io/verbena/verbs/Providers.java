package io.verbena.verbs;

import io.verbena.base.RdmaException;
import io.verbena.internal.linux.Linux;
import io.verbena.provider.ibverbs.IbverbsProvider;
import io.verbena.provider.roce.UdpDevice;
import io.verbena.provider.shm.ShmDevice;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.tcp.TcpDevice;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;

/** Maps a device name to the provider that implements the device. */
final class Providers {
    private Providers() {}

    static List<String> deviceNames() {
        List<String> names = new ArrayList<>(IbverbsProvider.names());
        if (Linux.IS_SUPPORTED) names.add(ShmDevice.NAME);
        names.add(UdpDevice.NAME);
        return List.copyOf(names);
    }

    static DeviceHandle open(String name, InetAddress localAddress) {
        if (UdpDevice.isNamed(name)) return UdpDevice.open(name, localAddress);
        if (name.equals(ShmDevice.NAME)) return ShmDevice.open();
        return IbverbsProvider.open(name).orElseThrow(() -> missing(name));
    }

    private static RdmaException missing(String name) {
        if (name.equals(TcpDevice.NAME))
            return new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "The verbs do not run on tcp, which only the four transports have. Use udp for the verbs.");
        List<String> problems = IbverbsProvider.problems();
        String why = problems.stream()
                .filter(problem -> problem.contains(" " + name + ","))
                .findFirst()
                .orElse(problems.isEmpty() ? "" : problems.getFirst());
        return new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "There is no device '%s'. Use one of: %s. %s"
                        .formatted(name, String.join(", ", deviceNames()), why)
                        .strip());
    }
}
