package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.verbs.QueuePairAddress;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Sends a rail's control datagrams, and connects the rail's data queue pairs by means of probes:
 *
 * <ol>
 *   <li>The caller offers queue pairs under a new epoch. The listener answers with its own, or says why it has none.
 *   <li>The caller connects its queue pairs, and says so. The listener brings the rail up, and says so in its answer.
 *   <li>The caller brings the rail up. So a caller's channel is never connected before the listener's.
 * </ol>
 *
 * Each probe repeats the whole state of its sender, so any probe may be lost.
 */
final class DatagramRailHandshake extends RailHandshake {

    private static final long COUNT = MultirailProtocol.HEADER_BYTES;
    private static final long BODY = COUNT + 1;

    private enum State {
        EXCHANGING_ADDRESSES,
        /** The caller has connected its queue pairs, and the listener has yet to bring the rail up. */
        AWAITING_LISTENER,
        ESTABLISHED
    }

    private final RailControl control;

    /** Probes again when the control calls or the wait for ARP that have held up a step are over. */
    private final Runnable resume;

    /** The type that the caller's selector has chosen this rail for, until the queue pairs have been made. */
    private @Nullable QueuePairType wanted;

    private State state = State.EXCHANGING_ADDRESSES;

    DatagramRailHandshake(Rail rail, RailControl control, int mtu) {
        super(rail, mtu);
        this.control = control;
        this.resume = rail.channel.shared.loop.newSignal(this::resume);
    }

    @Override
    RailControl control() {
        return control;
    }

    @Override
    MemorySegment memory() {
        return control.memory();
    }

    @Override
    boolean hasRoom() {
        return control.hasRoom();
    }

    @Override
    long beginDatagram(int kind, int flags, int word) {
        return writeHeader(control.claim(), kind, flags, word);
    }

    @Override
    void sendDatagram(long at, long bytes) {
        control.send(at, bytes);
    }

    @Override
    void onControlOpened() {
        sendProbe(isCaller || !rail.channel.isSearching() ? MultirailProtocol.WANTS_ANSWER : 0);
    }

    private void resume() {
        if (rail.channel.state().hasEnded()) return;
        if (wanted != null) offer(wanted);
        onControlOpened();
    }

    /** Has the caller's probes offer queue pairs. One RC pair is enough, because the device resends by itself. */
    @Override
    void offer(QueuePairType type) {
        if (dataPairs.length > 0 || !rail.device.adapter.isUp()) return;
        wanted = type;
        if (rail.device.queues.isControlCallDeferred()) {
            resume.run();
            return;
        }
        wanted = null;
        epoch++;
        open(type, type == QueuePairType.RC ? 1 : rail.channel.shared.options.queuePairsPerRail());
    }

    private void open(QueuePairType type, int count) {
        try {
            control.onChosen();
            while (dataPairs.length < count) {
                var dataPair = new DataQueuePair(rail, type);
                dataPairs = Arrays.copyOf(dataPairs, dataPairs.length + 1);
                dataPairs[dataPairs.length - 1] = dataPair;
            }
        } catch (RdmaException failure) {
            onBroken(failure.getMessage());
        }
    }

    @Override
    void probe() {
        control.tryOpen();
        sendProbe(MultirailProtocol.WANTS_ANSWER);
    }

    private void sendProbe(int flags) {
        boolean isConnected = state != State.EXCHANGING_ADDRESSES;
        int stateFlags = (isConnected ? MultirailProtocol.CONNECTED : 0) | control.probeFlags();
        long at = beginDatagram(MultirailProtocol.PROBE, flags | stateFlags, epoch);
        MemorySegment probe = memory().asSlice(at, mtu);
        probe.asSlice(COUNT).fill((byte) 0).set(JAVA_BYTE, 0, (byte) dataPairs.length);
        for (int i = 0; i < dataPairs.length && !isConnected; i++)
            addressAt(probe, i)
                    .copyFrom(MemorySegment.ofArray(dataPairs[i].pair.address().toBytes()));
        if (!isCaller && dataPairs.length == 0 && problem != null) {
            byte[] text = problem.getBytes(UTF_8);
            MemorySegment.copy(text, 0, probe, JAVA_BYTE, BODY, (int) Math.min(text.length, mtu - BODY));
        }
        sendDatagram(at, mtu);
    }

    private static MemorySegment addressAt(MemorySegment probe, int index) {
        return probe.asSlice(BODY + (long) index * QueuePairAddress.BYTES, QueuePairAddress.BYTES);
    }

    @Override
    void onProbe(int source, MemorySegment probe) {
        if (probe.byteSize() < BODY + MultirailProtocol.MAX_DATA_PAIRS * QueuePairAddress.BYTES) return;
        int flags = MultirailProtocol.unsigned(probe, MultirailProtocol.FLAGS);
        int peerEpoch = probe.get(INT, MultirailProtocol.WORD);
        int count = Math.min(MultirailProtocol.unsigned(probe, COUNT), MultirailProtocol.MAX_DATA_PAIRS);
        boolean isPeerConnected = (flags & MultirailProtocol.CONNECTED) != 0;
        boolean isAnswer = (flags & MultirailProtocol.WANTS_ANSWER) == 0;
        List<QueuePairAddress> theirs;
        try {
            theirs = isPeerConnected ? List.of() : addressesIn(probe, count);
        } catch (IllegalArgumentException _) {
            return; // A malformed probe must not cost the rail its queue pairs.
        }
        hasAnswered |= isAnswer;
        control.onProbe(flags, source);
        try {
            if (!isCaller && peerEpoch - epoch > 0 && !theirs.isEmpty()) {
                if (!isResolved(theirs)) return;
                accept(peerEpoch, theirs);
            } else if (peerEpoch == epoch && dataPairs.length > 0) {
                if (count == dataPairs.length) advance(theirs, isPeerConnected, isAnswer);
                else onDeclined(count == 0 ? MultirailProtocol.textOf(probe, BODY, probe.byteSize()) : "");
            }
        } catch (RdmaException | IllegalArgumentException failure) {
            onBroken(String.valueOf(failure.getMessage()));
        }
        if (isAnswer) return;
        control.tryOpen();
        sendProbe(rail.channel.shared.isBusy() ? MultirailProtocol.BUSY : 0);
    }

    private static List<QueuePairAddress> addressesIn(MemorySegment probe, int count) {
        return IntStream.range(0, count)
                .mapToObj(i -> QueuePairAddress.fromBytes(addressAt(probe, i).toArray(JAVA_BYTE)))
                .toList();
    }

    /** Returns false while connecting would wait for ARP. A later probe then repeats the addresses. */
    private boolean isResolved(List<QueuePairAddress> theirs) {
        return QueuePairs.tryResolve(rail.device.adapter, theirs.getFirst().gid(), isCaller ? resume : () -> {});
    }

    private void accept(int peerEpoch, List<QueuePairAddress> theirs) {
        rail.drop();
        closeDataPairs();
        epoch = peerEpoch;
        open(theirs.getFirst().type(), theirs.size());
        connectTo(theirs);
    }

    private void connectTo(List<QueuePairAddress> theirs) {
        for (int i = 0; i < dataPairs.length; i++) dataPairs[i].connect(theirs.get(i));
    }

    private void advance(List<QueuePairAddress> theirs, boolean isPeerConnected, boolean isAnswer) {
        if (state == State.ESTABLISHED) {
            if (isAnswer) rail.onAnswer();
        } else if (isCaller && state == State.EXCHANGING_ADDRESSES) {
            if (isPeerConnected)
                return; // No listener says that before its caller does, and the probe has no addresses.
            if (!isResolved(theirs)) return;
            connectTo(theirs);
            state = State.AWAITING_LISTENER;
            probe();
        } else if (isPeerConnected) {
            establish();
        }
    }

    @Override
    void establish() {
        if (state == State.ESTABLISHED) return;
        state = State.ESTABLISHED;
        rail.bringUp();
    }

    private void onDeclined(String reason) {
        wasDeclined = true;
        onBroken(reason.isEmpty() ? "the peer has no queue pairs for it" : "at the peer, " + reason);
    }

    @Override
    void closeDataPairs() {
        for (DataQueuePair dataPair : dataPairs) dataPair.close();
        dataPairs = NONE;
        wanted = null;
        state = State.EXCHANGING_ADDRESSES;
    }

    @Override
    void close() {
        control.close();
    }
}
