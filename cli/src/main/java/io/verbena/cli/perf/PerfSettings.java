package io.verbena.cli.perf;

import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.cli.support.PathFlags;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Secret;
import java.net.InetAddress;
import java.net.Socket;
import org.jspecify.annotations.Nullable;

/** One end's settings, from the flags and the environment. */
record PerfSettings(ContextOptions options, PathFlags path) {
    /** The pool's cap. A test maps only as much as its messages need. */
    private static final long POOL_BYTES = 16 * TestPlan.MAX_SIZE;

    String device() {
        return options.device();
    }

    @Nullable
    Secret secret() {
        return options.secret().orElse(null);
    }

    /** Returns these settings with the device that the client named, unless this end has named its own. */
    PerfSettings withClientDevice(String device) {
        if (!device().equals(DeviceChoice.AUTO)) return this;
        return new PerfSettings(
                options.toBuilder().device(DeviceChoice.forRemoteEnd(device)).build(), path);
    }

    /** Returns the address from which the data goes: that in the named network, or else that of the control connection. */
    InetAddress localAddressFor(Socket peer) {
        return DeviceSetup.networkAddress(options).orElseGet(peer::getLocalAddress);
    }

    ContextOptions contextFor(Socket peer) {
        return options.toBuilder()
                .path(path.applyTo(options.path(), localAddressFor(peer)))
                .poolBytes(Math.max(POOL_BYTES, options.poolBytes()))
                .build();
    }
}
