package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.ConnectionId;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeCredentials;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.connection.PeerConnector;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.BackgroundLoop;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds the best kind of device by which a node really reaches node 0, by connecting as messaging does. */
final class DeviceProber implements PeerConnector.Owner {
    private static final int RECEIVE_DEPTH = 16;
    private static final Duration SIMULATED_POLL_PERIOD = Duration.ofMillis(1);

    /** Where this end takes probes. */
    final PeerAddress address;

    private final BackgroundLoop background;
    private final PeerConnector connector;
    private final BiConsumer<Adapter, ChosenPath> onEstablished;

    /** It stays open, because a caller's confirmation may still be on its way. */
    private @Nullable FrameChannel latest;

    /** The two actions run on a background loop of its own. */
    DeviceProber(
            Context context,
            int nodes,
            InetAddress local,
            BiConsumer<Adapter, ChosenPath> onEstablished,
            Consumer<Throwable> onFailure) {
        this.background = new BackgroundLoop(InternalAccess.contextState(context).platform, "probes");
        this.onEstablished = onEstablished;
        var settings = new PeerConnector.Settings(
                HandshakeCredentials.Service.PROBES,
                nodes,
                RECEIVE_DEPTH,
                context.options().serviceLevel());
        this.connector = new PeerConnector(context, background.loop, settings, this);
        this.address = connector.openAddress(local);
        background.onFailure(onFailure);
        if (!background.platform.hasThreads()) pollRegularly();
        background.start(connector::poll);
    }

    /** In a simulation only timers and signals give a background loop a turn, and completions do not. */
    private void pollRegularly() {
        background.loop.newTimer(this::pollRegularly).start(SIMULATED_POLL_PERIOD);
    }

    void dial(PeerAddress target, Consumer<RdmaException> onFailed) {
        background.execute(() -> connector.newDial(target).start(onFailed));
    }

    @Override
    public HandshakeFields fieldsFor(Adapter adapter) {
        return HandshakeFields.NONE;
    }

    @Override
    public @Nullable String whyNoRoomFor(ConnectionId id) {
        return null;
    }

    @Override
    public void onEstablished(EstablishedConnection connection) {
        FrameChannel channel = Objects.requireNonNull(connection.channel());
        channel.setListener((_, _, _, _) -> {});
        if (latest != null) latest.close(() -> {});
        latest = channel;
        onEstablished.accept(channel.adapter(), connection.path());
    }

    void close() {
        background.stop(() -> {
            connector.shut(); // This may establish a handshake that has only its confirmation to come.
            if (latest != null) latest.close(() -> {});
            connector.close();
        });
    }
}
