package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.verbs.Destination;
import io.verbena.verbs.QueuePairAddress;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A rail's probes, and the pairing of its queue pairs by them. The end that connected offers pairs under a new epoch,
 * and the other answers with its own. Each probe repeats all that, so any may be lost.
 *
 * <p>A rail gets its own control pair with its first strands, and keeps it. Until then, the device's door stands in.
 */
final class RailHandshake {
    private static final DataQueuePair[] NONE = {};
    private static final long COUNT = MultirailProtocol.HEADER_BYTES;
    private static final long ADDRESSES = COUNT + 1;

    /** The peer's door, until a probe has come from its own pair for this rail. */
    Destination destination;

    /** That of both ends. A probe fills a packet, because some paths drop only those. */
    final int mtu;

    DataQueuePair[] dataPairs = NONE;
    boolean hasAnswered;
    long silentNanos;

    /** Why its queue pairs last failed. */
    @Nullable
    String problem;

    private final Rail rail;
    private final boolean isCaller;
    private @Nullable ControlQueuePair ownControl;
    private boolean knowsTheirControl;
    private int epoch;

    /** Both ends' queue pairs are connected. */
    private boolean isEstablished;

    RailHandshake(Rail rail, Destination destination, int mtu) {
        this.rail = rail;
        this.isCaller = rail.channel.isCaller;
        this.destination = destination;
        this.mtu = mtu;
    }

    /** What this rail's datagrams leave by. */
    ControlQueuePair control() {
        return ownControl != null ? ownControl : rail.device.probePair;
    }

    boolean listensAt(ControlQueuePair control) {
        return control.equals(ownControl) || control.equals(rail.device.probePair);
    }

    /** At the end that connected. Over RC one pair is enough, since the device resends by itself. */
    void offer(QueuePairType type) {
        if (dataPairs.length > 0) return;
        epoch++;
        open(type, type == QueuePairType.RC ? 1 : rail.channel.shared.options.queuePairsPerRail());
    }

    private void open(QueuePairType type, int count) {
        try {
            if (ownControl == null) ownControl = rail.device.newControlPair();
            while (dataPairs.length < count) {
                var dataPair = new DataQueuePair(rail, type);
                dataPairs = Arrays.copyOf(dataPairs, dataPairs.length + 1);
                dataPairs[dataPairs.length - 1] = dataPair;
            }
        } catch (RdmaException failure) {
            onBroken(failure.getMessage());
        }
    }

    void probe() {
        send(MultirailProtocol.WANTS_ANSWER);
    }

    private void send(int flags) {
        ControlQueuePair control = control();
        int state =
                (isEstablished ? MultirailProtocol.CONNECTED : 0) | (ownControl != null ? MultirailProtocol.OWN_PAIR : 0);
        long at = control.begin(MultirailProtocol.PROBE, rail.id, flags | state, epoch, rail.channel.peerId());
        control.memory.asSlice(at + COUNT, mtu - COUNT).fill((byte) 0);
        control.memory.set(JAVA_BYTE, at + COUNT, (byte) dataPairs.length);
        for (int i = 0; i < dataPairs.length && !isEstablished; i++) {
            MemorySegment.copy(
                    dataPairs[i].pair.address().toBytes(),
                    0,
                    control.memory,
                    JAVA_BYTE,
                    at + ADDRESSES + (long) i * QueuePairAddress.BYTES,
                    QueuePairAddress.BYTES);
        }
        control.send(at, mtu, destination);
    }

    void onProbe(int source, MemorySegment memory, long at, int length) {
        if (length < ADDRESSES + MultirailProtocol.MAX_DATA_PAIRS * QueuePairAddress.BYTES) return;
        int flags = MultirailProtocol.unsigned(memory, at + MultirailProtocol.FLAGS);
        int theirEpoch = memory.get(MultirailProtocol.INT, at + MultirailProtocol.WORD);
        int count = Math.min(MultirailProtocol.unsigned(memory, at + COUNT), MultirailProtocol.MAX_DATA_PAIRS);
        boolean isPeerConnected = (flags & MultirailProtocol.CONNECTED) != 0;
        boolean isAnswer = (flags & MultirailProtocol.WANTS_ANSWER) == 0;
        List<QueuePairAddress> theirs;
        try {
            theirs = isPeerConnected ? List.of() : addressesIn(memory, at, count);
        } catch (IllegalArgumentException _) {
            return; // A malformed probe must not cost the rail its queue pairs.
        }
        hasAnswered |= isAnswer;
        if ((flags & MultirailProtocol.OWN_PAIR) != 0 && !knowsTheirControl) {
            knowsTheirControl = true;
            destination = destination.addressHandle().destination(source, destination.queueKey());
        }

        try {
            if (!isCaller && theirEpoch - epoch > 0 && !theirs.isEmpty()) accept(theirEpoch, theirs);
            else if (theirEpoch == epoch && dataPairs.length > 0) onNews(theirs, count, isPeerConnected, isAnswer);
        } catch (RdmaException | IllegalArgumentException failure) {
            onBroken(String.valueOf(failure.getMessage()));
        }
        if (!isAnswer) send(0);
    }

    private static List<QueuePairAddress> addressesIn(MemorySegment memory, long at, int count) {
        return IntStream.range(0, count)
                .mapToObj(i -> QueuePairAddress.fromBytes(
                        memory.asSlice(at + ADDRESSES + (long) i * QueuePairAddress.BYTES, QueuePairAddress.BYTES)
                                .toArray(JAVA_BYTE)))
                .toList();
    }

    private void accept(int theirEpoch, List<QueuePairAddress> theirs) {
        rail.drop();
        closeDataPairs();
        epoch = theirEpoch;
        open(theirs.getFirst().type(), theirs.size());
        connectTo(theirs);
    }

    private void connectTo(List<QueuePairAddress> theirs) {
        for (int i = 0; i < dataPairs.length; i++) dataPairs[i].pair.connect(theirs.get(i));
    }

    private void onNews(List<QueuePairAddress> theirs, int count, boolean isPeerConnected, boolean isAnswer) {
        if (count != dataPairs.length) {
            onBroken("the peer has no queue pairs for it");
        } else if (isEstablished) {
            if (isAnswer) rail.onAnswer();
        } else if (isCaller) {
            if (isPeerConnected) return; // It cannot be before this end is, and it has sent no addresses.
            connectTo(theirs);
            establish();
            probe();
        } else if (isPeerConnected) {
            establish();
        }
    }

    /** At the end that listened, a chunk shows as well as a probe that the other has connected. */
    void onChunk() {
        if (!isCaller) establish();
    }

    private void establish() {
        if (isEstablished) return;
        isEstablished = true;
        rail.bringUp();
    }

    /** The end that connected offers new pairs with its next probe. */
    void onBroken(String why) {
        problem = why;
        rail.drop();
        closeDataPairs();
    }

    void closeDataPairs() {
        for (DataQueuePair dataPair : dataPairs) dataPair.retire();
        dataPairs = NONE;
        isEstablished = false;
    }

    /** The channel has said its last word. */
    void close() {
        if (ownControl != null) rail.device.retire(ownControl);
        rail.device.closeLater(destination.addressHandle()::close);
    }
}
