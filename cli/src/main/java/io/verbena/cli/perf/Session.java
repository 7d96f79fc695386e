package io.verbena.cli.perf;

import io.verbena.cli.support.DeviceChoice;
import io.verbena.cli.support.PathFlags;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import java.io.PrintWriter;

/** One end's device, opened for a peer, on a pinned thread. */
final class Session implements AutoCloseable {
    final Device device;

    private final Conversation peer;
    private final LocalPath path;
    private final boolean leads;

    Session(DeviceChoice choice, PathFlags flags, Conversation peer, boolean leads, PrintWriter messages) {
        this.peer = peer;
        this.leads = leads;
        this.device = Device.open(choice.name(), peer.socket.getLocalAddress());
        try {
            this.path = flags.choose(device, peer.socket);
        } catch (RuntimeException failure) {
            device.close();
            throw failure;
        }
        messages.println("path: " + device.name()
                + choice.reason().map(reason -> " (" + reason + ")").orElse(""));
        messages.flush();
        Pinning.pin(leads);
    }

    Exercise open(Plan plan) {
        return VerbsLink.open(plan, device, path, peer, leads);
    }

    @Override
    public void close() {
        device.close();
    }
}
