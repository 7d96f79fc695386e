package io.verbena.multirail;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The rail on the TCP connection of the channel's handshake. One UC queue pair takes over that connection, and carries
 * the control datagrams too, as SENDs without an immediate. The rail loses nothing, and cannot be renewed. It also carries the signals of {@link ConnectedRailControl}, even where it may not carry data.
 *
 * <p>Most channels that have a better rail never need this one. So both ends hold the bare socket until the caller
 * first probes. The caller then sends one byte, and the listener answers with {@link #ACCEPTED}, or with the reason why
 * it has no queue pair.
 */
final class TcpRailHandshake extends RailHandshake {
    /** Datagrams go inline, so one buffer serves them all. */
    static final int MAX_DATAGRAM_BYTES = 1024;

    private static final byte ACCEPTED = 0;
    private static final int MAX_REASON_BYTES = 256;

    private Sockets.@Nullable Channel socket;
    private @Nullable DataQueuePair pair;
    private boolean hasAnnounced;
    private boolean isChosen;
    private boolean isEstablished;

    TcpRailHandshake(Rail rail, Sockets.Channel socket) {
        super(rail, MultirailProtocol.MAX_FRAGMENT_BYTES);
        this.socket = socket;
        socket.onReady(rail.channel.shared.loop.newSignal(this::onReadable));
        if (!isCaller) socket.awaitReadable();
    }

    private void onReadable() {
        Sockets.Channel bare = socket;
        if (bare == null) return;
        try {
            ByteBuffer received = ByteBuffer.allocate(MAX_REASON_BYTES).limit(1);
            int read = bare.read(received);
            if (read < 0) {
                onBroken("the peer has closed the connection");
            } else if (read > 0 && isCaller && received.get(0) != ACCEPTED) {
                var _ = bare.tryRead(received.limit(MAX_REASON_BYTES));
                wasDeclined = true;
                onBroken("at the peer, "
                        + MultirailProtocol.textOf(MemorySegment.ofArray(received.array()), 0, MAX_REASON_BYTES));
            } else if (read > 0) {
                open(bare);
            }
        } catch (IOException failure) {
            onBroken(String.valueOf(failure.getMessage()));
        }
    }

    private void open(Sockets.Channel bare) throws IOException {
        DataQueuePair opened;
        try {
            opened = new DataQueuePair(rail, QueuePairType.UC);
        } catch (RdmaException failure) {
            if (!isCaller)
                new HandshakeIo(bare).send(String.valueOf(failure.getMessage()).getBytes(UTF_8));
            onBroken(String.valueOf(failure.getMessage()));
            return;
        }
        pair = opened;
        if (!isCaller) new HandshakeIo(bare).send(new byte[] {ACCEPTED});
        opened.connectOver(bare);
        socket = null;
        if (!rail.channel.state().hasEnded()) dataPairs = new DataQueuePair[] {opened};
        if (!isCaller) return;
        probe();
        rail.channel.rails.onSignallingOpened();
    }

    private void announce(Sockets.Channel bare) {
        hasAnnounced = true;
        try {
            new HandshakeIo(bare).send(new byte[1]);
            bare.awaitReadable();
        } catch (IOException failure) {
            onBroken(String.valueOf(failure.getMessage()));
        }
    }

    /** Sends a signal for another rail's control. One that cannot be sent yet is dropped, and its sender repeats it. */
    void sendSignal(int railId, int word, byte[] body) {
        if (socket != null && isCaller && !hasAnnounced) announce(socket);
        MultirailProtocol.writeHeader(memory(), 0, MultirailProtocol.SIGNAL, railId, 0, word, rail.channel.peerId());
        MemorySegment.copy(body, 0, memory(), JAVA_BYTE, MultirailProtocol.HEADER_BYTES, body.length);
        sendDatagram(0, MultirailProtocol.HEADER_BYTES + body.length);
    }

    @Override
    MemorySegment memory() {
        return rail.device.tcpDatagrams().segment();
    }

    @Override
    int maxDatagramBytes() {
        return MAX_DATAGRAM_BYTES;
    }

    @Override
    boolean hasRoom() {
        return pair != null && pair.pair.sendRoom() > 0;
    }

    @Override
    long beginDatagram(int kind, int flags, int word) {
        return writeHeader(0, kind, flags, word);
    }

    @Override
    void sendDatagram(long at, long bytes) {
        if (pair != null && hasRoom()) pair.sendInline(rail.device.tcpDatagrams(), at, bytes);
    }

    @Override
    void offer(QueuePairType type) {
        isChosen = true;
    }

    @Override
    void probe() {
        if (socket != null && isCaller && !hasAnnounced) announce(socket);
        sendProbe(MultirailProtocol.WANTS_ANSWER);
    }

    private void sendProbe(int flags) {
        int connected = isChosen ? MultirailProtocol.CONNECTED : 0;
        sendDatagram(beginDatagram(MultirailProtocol.PROBE, flags | connected, 0), MultirailProtocol.HEADER_BYTES);
    }

    @Override
    void onProbe(int source, MemorySegment probe) {
        int flags = MultirailProtocol.unsigned(probe, MultirailProtocol.FLAGS);
        boolean isAnswer = (flags & MultirailProtocol.WANTS_ANSWER) == 0;
        hasAnswered |= isAnswer;
        if ((flags & MultirailProtocol.CONNECTED) != 0) establish();
        if (!isAnswer) sendProbe(rail.channel.shared.isBusy() ? MultirailProtocol.BUSY : 0);
    }

    @Override
    void establish() {
        if (isEstablished || pair == null || !rail.channel.rails.mayUseTcp) return;
        isChosen = isEstablished = true;
        rail.bringUp();
    }

    @Override
    void onBroken(String why) {
        super.onBroken(why);
        rail.channel.onTcpLost(isEstablished, why);
    }

    @Override
    void closeDataPairs() {
        if (socket != null) socket.close();
        if (pair != null) pair.close();
        socket = null;
        pair = null;
        dataPairs = NONE;
    }

    /** A chunk that waits in the send queue cannot be taken back, except by closing the connection. */
    @Override
    void stop() {
        dataPairs = NONE;
        if (pair == null ? isCaller : !InternalAccess.handle(pair.pair).hasSentAll()) closeDataPairs();
    }

    /** Returns whether the peer can still be reached on this rail. */
    boolean isOpen() {
        return socket != null || pair != null;
    }

    @Override
    void close() {
        closeDataPairs();
    }
}
