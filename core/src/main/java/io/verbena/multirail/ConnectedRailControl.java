package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.Gid;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.verbs.QueuePairAddress;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Sends a rail's control datagrams over RC, because one of its devices has no UD. The ends exchange the addresses of their
 * {@link ControlQueuePair}s in signals, which go over the channel's TCP connection. The caller offers a pair under a new
 * epoch, and the listener answers with its own, or says why it has none. Each signal may be repeated.
 */
final class ConnectedRailControl extends RailControl {
    private static final int MAX_REASON_BYTES = 256;

    // A signal is a header, and then: 1 if its sender has a queue pair | the address of that pair or of the port | a
    // reason
    private static final long HAS_PAIR = MultirailProtocol.HEADER_BYTES;
    private static final long ADDRESS = HAS_PAIR + 1;
    private static final long REASON = ADDRESS + QueuePairAddress.BYTES;

    /** Takes the datagrams that cannot be sent. */
    private final MemorySegment discarded = MemorySegment.ofArray(new byte[MultirailProtocol.MAX_FRAGMENT_BYTES]);

    private final Runnable resume;
    private final boolean isCaller;
    private Gid peerGid;
    private @Nullable ControlQueuePair own;

    /** The peer's queue pair, from its signal until this end has connected to it. */
    private @Nullable QueuePairAddress offered;

    private int epoch;
    private boolean isConnected;
    private boolean isWanted;

    ConnectedRailControl(Rail rail, Gid peerGid) {
        super(rail);
        this.peerGid = peerGid;
        this.isCaller = rail.channel.isCaller;
        this.resume = rail.channel.shared.loop.newSignal(() -> {
            if (isWanted) tryOpen();
        });
    }

    private @Nullable ControlQueuePair withRoom() {
        return isConnected && own != null && own.hasRoom() ? own : null;
    }

    @Override
    boolean hasRoom() {
        return withRoom() != null;
    }

    @Override
    MemorySegment memory() {
        ControlQueuePair pair = withRoom();
        return pair == null ? discarded : pair.memory;
    }

    @Override
    long claim() {
        ControlQueuePair pair = withRoom();
        return pair == null ? 0 : pair.claim();
    }

    @Override
    void send(long at, long bytes) {
        ControlQueuePair pair = withRoom();
        if (pair != null) pair.send(at, bytes);
    }

    @Override
    void open() {
        isWanted = true;
        if (isConnected) return;
        try {
            if (offered != null || (isCaller && own == null)) connectOrOffer();
        } catch (RdmaException | IllegalArgumentException cause) {
            closePair();
            failure = String.valueOf(cause.getMessage());
        }
        if (isCaller ? own != null && !isConnected : offered == null) signal();
    }

    private void connectOrOffer() {
        rail.device.adapter.checkUp();
        if (!QueuePairs.tryResolve(rail.device.adapter, peerGid, resume)) return;
        if (rail.device.queues.isControlCallDeferred()) {
            resume.run();
            return;
        }
        if (own == null) {
            own = new ControlQueuePair(rail, this::onBroken);
            if (isCaller) epoch++;
        }
        if (offered == null) return;
        own.connect(offered);
        offered = null;
        failure = null;
        isConnected = true;
        if (isCaller) rail.handshake.onControlOpened();
    }

    private void signal() {
        QueuePairAddress address = own == null ? rail.device.adapter.portAddress() : own.pair.address();
        byte[] reason = own == null && failure != null ? failure.getBytes(UTF_8) : new byte[0];
        int reasonBytes = Math.min(reason.length, MAX_REASON_BYTES);
        ByteBuffer body = ByteBuffer.allocate((int) (REASON - HAS_PAIR) + reasonBytes)
                .put((byte) (own == null ? 0 : 1))
                .put(address.toBytes())
                .put(reason, 0, reasonBytes);
        rail.channel.rails.signal(rail, epoch, body.array());
    }

    /** Returns the address in a signal, or null if the signal is malformed. */
    static @Nullable QueuePairAddress addressIn(MemorySegment signal) {
        try {
            return signal.byteSize() < REASON
                    ? null
                    : QueuePairAddress.fromBytes(
                            signal.asSlice(ADDRESS, QueuePairAddress.BYTES).toArray(JAVA_BYTE));
        } catch (IllegalArgumentException _) {
            return null;
        }
    }

    void onSignal(MemorySegment signal, QueuePairAddress peer) {
        int age = epoch - signal.get(INT, MultirailProtocol.WORD);
        boolean hasPair = MultirailProtocol.unsigned(signal, HAS_PAIR) != 0;
        peerGid = peer.gid();
        if (age > 0 || (age < 0 && isCaller)) return;
        epoch -= age;
        if (age < 0 || !hasPair) closePair();
        if (!hasPair) {
            failure = "at the peer, " + MultirailProtocol.textOf(signal, REASON, signal.byteSize());
            return;
        }
        if (age < 0 || (isCaller && own != null && !isConnected)) offered = peer;
        if (isConnected && !isCaller) signal();
        else if (offered != null || !isCaller) open();
    }

    private void onBroken(String why) {
        failure = why;
        closePair();
        signal();
    }

    @Override
    void onUnused() {
        isWanted = false;
        if (own != null) onBroken("it has no use for this path");
        failure = null;
    }

    @Override
    void onAddressChanged() {
        onBroken("the port's address has changed");
    }

    private void closePair() {
        if (own != null) own.close();
        own = null;
        offered = null;
        isConnected = false;
    }

    /** The channel's last datagram may still be in the send queue, so the closing waits for the device. */
    @Override
    void close() {
        isWanted = false;
        ControlQueuePair last = own;
        if (last != null) rail.device.queues.runAfterDrain(last::close);
        own = null;
        closePair();
    }
}
