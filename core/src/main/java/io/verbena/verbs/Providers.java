package io.verbena.verbs;

import io.verbena.base.RdmaException;
import io.verbena.linux.Linux;
import io.verbena.shm.ShmDevice;
import io.verbena.spi.DeviceHandle;
import java.util.List;

/** Knows which provider stands behind which device name. */
final class Providers {
    private Providers() {}

    static List<String> deviceNames() {
        return Linux.IS_SUPPORTED ? List.of(ShmDevice.NAME) : List.of();
    }

    static DeviceHandle open(String name) {
        if (name.equals(ShmDevice.NAME)) return ShmDevice.open();
        throw new RdmaException(
                RdmaException.Kind.UNAVAILABLE,
                "There is no device '%s'. Use one of: %s.".formatted(name, String.join(", ", deviceNames())));
    }
}
