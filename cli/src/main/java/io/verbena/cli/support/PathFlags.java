package io.verbena.cli.support;

import io.verbena.base.Fabric;
import io.verbena.verbs.Device;
import io.verbena.verbs.LocalPath;
import io.verbena.verbs.PathOptions;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that name a port, a GID and a fabric. */
public final class PathFlags {
    @Option(
            names = {"-i", "--ib-port"},
            paramLabel = "PORT",
            description = "The device's port. Default: an active one.")
    @Nullable
    Integer port;

    @Option(
            names = {"-g", "--gid-idx"},
            paramLabel = "INDEX",
            description = "The local GID. Default: the one that suits the peer.")
    @Nullable
    Integer gidIndex;

    @Option(names = "--fabric", paramLabel = "FABRIC", description = "Fail unless on infiniband, roce_v1 or roce_v2.")
    @Nullable
    Fabric fabric;

    public boolean namesGid() {
        return gidIndex != null;
    }

    /** Chooses the local path. {@code peer} is null when the flags are checked before connecting. */
    public LocalPath choose(Device device, @Nullable Socket peer) {
        return device.choosePath(applyTo(PathOptions.defaults(), peer == null ? null : peer.getLocalAddress()));
    }

    public PathOptions applyTo(PathOptions defaults, @Nullable InetAddress local) {
        PathOptions.Builder options = defaults.toBuilder();
        if (local != null) options.localAddress(local);
        if (port != null) options.port(port);
        if (gidIndex != null) options.gidIndex(gidIndex);
        if (fabric != null) options.fabric(fabric);
        return options.build();
    }

    /** Returns the same flags as arguments, for a peer process on the same device. */
    public List<String> asArguments() {
        return Stream.of("-i=" + port, "-g=" + gidIndex, "--fabric=" + fabric)
                .filter(flag -> !flag.endsWith("=null"))
                .toList();
    }

    public void check(Device device) {
        if (port != null || gidIndex != null || fabric != null) choose(device, null);
    }
}
