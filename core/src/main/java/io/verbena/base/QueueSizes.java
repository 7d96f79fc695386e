package io.verbena.base;

/** The capacities of a queue pair ({@code ibv_qp_cap}), either as requested or as granted by the device. */
public final class QueueSizes {
    private final int sendDepth;
    private final int receiveDepth;
    private final int sendPieces;
    private final int receivePieces;
    private final int inlineBytes;

    private QueueSizes(int sendDepth, int receiveDepth, int sendPieces, int receivePieces, int inlineBytes) {
        this.sendDepth = sendDepth;
        this.receiveDepth = receiveDepth;
        this.sendPieces = sendPieces;
        this.receivePieces = receivePieces;
        this.inlineBytes = inlineBytes;
    }

    public static QueueSizes of(int sendDepth, int receiveDepth, int sendPieces, int receivePieces, int inlineBytes) {
        return new QueueSizes(sendDepth, receiveDepth, sendPieces, receivePieces, inlineBytes);
    }

    /** Returns how many requests the send queue holds. */
    public int sendDepth() {
        return sendDepth;
    }

    /** Returns how many receives can be posted, or 0 if the queue pair uses a shared receive queue. */
    public int receiveDepth() {
        return receiveDepth;
    }

    /** Returns how many pieces (separate buffers) one request on the send queue may have. */
    public int sendPieces() {
        return sendPieces;
    }

    /** Returns how many pieces one receive may scatter its message over. */
    public int receivePieces() {
        return receivePieces;
    }

    /** Returns the size limit of an inline request, whose data is copied at the time of posting. */
    public int inlineBytes() {
        return inlineBytes;
    }

    @Override
    public String toString() {
        return "%d sends of %d pieces, %d receives of %d pieces, %d bytes inline"
                .formatted(sendDepth, sendPieces, receiveDepth, receivePieces, inlineBytes);
    }
}
