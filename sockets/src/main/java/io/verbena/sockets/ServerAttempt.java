package io.verbena.sockets;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.util.UUID;

/** The server's end of an {@link UpgradeAttempt}. */
final class ServerAttempt extends UpgradeAttempt {
    /** A client asks soon after it has connected, and the program may be about to accept it. */
    private static final long ACCEPT_WAIT_NANOS = MILLISECONDS.toNanos(10);

    private final UpgradeKeys keys;
    private final long clientProcess;

    private ServerAttempt(
            SocketUpgrader upgrader,
            ServerUpgrade upgrade,
            UpgradeChannel channel,
            UpgradeKeys keys,
            long clientProcess) {
        super(upgrade.connection, channel, upgrade, upgrader.serverPool);
        this.keys = keys;
        this.clientProcess = clientProcess;
    }

    /** Answers a claim, and takes over the channel. The claim's connection is not touched unless the claim proves the secret. */
    static void answer(SocketUpgrader upgrader, UpgradeChannel channel, UpgradeMessage claim) throws UpgradeFailure {
        var keys = new UpgradeKeys(upgrader.options.secret, claim.client(), claim.server(), claim.nonce(), channel);
        boolean isProved =
                claim.kind() == UpgradeMessage.Kind.CLAIM && claim.proof().equals(keys.clientProof());
        var wait = new PollingWait(isProved ? ACCEPT_WAIT_NANOS : 0);
        ServerUpgrade upgrade;
        do {
            upgrade = upgrader.accepted.find(claim.client(), claim.server());
        } while (upgrade == null && wait.pause());
        if (!isProved) {
            var failure = new UpgradeFailure(TcpReason.SECRET);
            if (upgrade != null) upgrade.note(failure);
            throw failure;
        }
        if (upgrade == null) {
            boolean isIncluded = upgrader.options.includes(
                    claim.client().getAddress(), claim.server().getPort());
            throw new UpgradeFailure(isIncluded ? TcpReason.NOT_ACCEPTED : TcpReason.EXCLUDED);
        }
        var attempt = new ServerAttempt(upgrader, upgrade, channel, keys, claim.number());
        if (!upgrade.tryBeginAttempt()) throw new UpgradeFailure(TcpReason.BUSY);
        attempt.run();
    }

    @Override
    void negotiate() throws UpgradeFailure, IOException {
        UUID nonce = UUID.randomUUID();
        ownMarker = keys.serverMarker(nonce);
        peersMarker = keys.clientMarker(nonce);
        link = channel.openLink(connection.waiters, clientProcess);
        send(UpgradeMessage.acceptance(channel.processId(), nonce, keys.serverProof(nonce)));

        long clientsBytes = receive(channel, UpgradeMessage.Kind.PAUSE).number();
        receiveTcp(clientsBytes);
        UpgradeMessage pause = UpgradeMessage.pause(connection.tcpOutput.pause());
        expectMarker(clientsBytes);
        try {
            send(pause);
        } catch (IOException _) {
            // The message may have left all the same, so the marker stays expected.
        }
    }

    @Override
    boolean onPeersMarker(ConnectionLink opened) throws IOException {
        return connection.tcpOutput.trySendServerMarker(ownMarker, opened);
    }

    /** A client that has closed the channel without a refusal may have sent its marker. */
    @Override
    void pollChannel() {
        UpgradeMessage message;
        // After the upgrade a stream carries the program's bytes, so the channel is read only while none can happen.
        synchronized (this) {
            try {
                message = isOver() ? null : channel.poll();
            } catch (IOException _) {
                return;
            }
        }
        if (message != null && message.kind() == UpgradeMessage.Kind.REFUSAL) connection.tcpInput.cancelMarker(this);
    }
}
