package io.verbena.provider.roce;

import io.verbena.base.QueuePairState;
import io.verbena.base.Status;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** The sending half of a UC or UD queue pair. A request is complete once its last packet is queued for sending. */
final class UnreliableRequester implements Requester {
    private final RoceQueuePair pair;
    private final RoceQueuePair.@Nullable Connection connection;
    private final RoceEngine engine;
    private final SoftSendQueue sends;
    private final int mtu;
    private long psn;
    private long bytesSent;

    /** The {@code connection} is null for UD. */
    UnreliableRequester(RoceQueuePair pair, RoceQueuePair.@Nullable Connection connection, int portMtu) {
        this.pair = pair;
        this.connection = connection;
        this.engine = pair.engine;
        this.sends = pair.sends;
        this.mtu = connection == null ? portMtu : connection.mtu();
        this.psn = pair.settings().attributes().sendPsn();
    }

    @Override
    public int transmit() {
        int sent = 0;
        while (!sends.isEmpty() && !engine.isTurnOver(sent) && (pair.state() == QueuePairState.RTS || bytesSent > 0)) {
            Status status = sendPacket(sends.get(sends.oldest()));
            sent++;
            if (status == Status.SUCCESS) continue;
            bytesSent = 0;
            pair.enterSendError();
            sends.failOldest(status);
        }
        if (engine.isTurnOver(sent)) engine.enqueue(pair);
        return sent + (pair.state() == QueuePairState.SQE ? sends.flush() : 0);
    }

    private Status sendPacket(WorkRequest request) {
        if (WorkOpcodes.isLocal(request.operation)) {
            if (!pair.tryExecuteLocal(request)) return Status.MW_BIND_ERR;
            sends.completeOldest();
            return Status.SUCCESS;
        }
        int length = (int) Math.min(mtu, request.pieces.totalBytes() - bytesSent);
        boolean last = bytesSent + length == request.pieces.totalBytes();
        if (connection == null && !last) return Status.LOC_LEN_ERR;
        if (!((connection == null ? request.route() : connection.peer()) instanceof RoceAddressHandle peer))
            return Status.LOC_QP_OP_ERR;
        int opcode = BthOpcodes.ofData(BthOpcodes.transportOf(pair.type), request.operation, bytesSent == 0, last);
        PacketHeaders packet =
                engine.out.begin(opcode, connection == null ? request.remoteQueuePair : connection.queuePair(), psn++);
        packet.queueKey = pair.settings().queueKeyFor(request.remoteKey);
        packet.sourceQueuePair = pair.number();
        if (!engine.sendData(sends, sends.oldest(), bytesSent, length, peer)) return Status.LOC_PROT_ERR;
        bytesSent = last ? 0 : bytesSent + length;
        if (last) sends.completeOldest();
        return Status.SUCCESS;
    }

    @Override
    public boolean isDrained() {
        return bytesSent == 0;
    }
}
