package io.verbena.sockets;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.UUID;

/** The client's end of an {@link UpgradeAttempt}. */
final class ClientAttempt extends UpgradeAttempt {
    private final SocketUpgrader upgrader;
    private final Runnable onPaused;

    ClientAttempt(
            SocketUpgrader upgrader,
            SocketConnection connection,
            UpgradeChannel channel,
            Listener listener,
            Runnable onPaused) {
        super(connection, channel, listener, upgrader.clientPool);
        this.upgrader = upgrader;
        this.onPaused = onPaused;
    }

    @Override
    void negotiate() throws UpgradeFailure, IOException {
        InetSocketAddress client = connection.localAddress;
        InetSocketAddress server = connection.remoteAddress;
        UUID nonce = UUID.randomUUID();
        var keys = new UpgradeKeys(upgrader.options.secret, client, server, nonce, channel);
        send(new UpgradeMessage(
                UpgradeMessage.Kind.CLAIM, channel.processId(), nonce, keys.clientProof(), client, server));
        UpgradeMessage acceptance = receive(channel, UpgradeMessage.Kind.ACCEPTANCE);
        if (!acceptance.proof().equals(keys.serverProof(acceptance.nonce())))
            throw new UpgradeFailure(TcpReason.SECRET);
        ownMarker = keys.clientMarker(acceptance.nonce());
        peersMarker = keys.serverMarker(acceptance.nonce());
        link = channel.openLink(connection.waiters, acceptance.number());

        send(UpgradeMessage.pause(connection.tcpOutput.pause()));
        onPaused.run();
        long serversBytes = receive(channel, UpgradeMessage.Kind.PAUSE).number();
        receiveTcp(serversBytes);
        // A server that has gone on by TCP is spared the marker.
        if (connection.tcp.available() > 0) throw new UpgradeFailure(TcpReason.BUSY);
        expectMarker(serversBytes);
        if (!connection.tcpOutput.trySendClientMarker(ownMarker)) throw new UpgradeFailure(TcpReason.BUSY);
    }

    @Override
    boolean onPeersMarker(ConnectionLink opened) {
        return connection.tcpOutput.tryMoveTo(opened);
    }
}
