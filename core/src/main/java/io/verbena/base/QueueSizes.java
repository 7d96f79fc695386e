package io.verbena.base;

/** The sizes of a queue pair: those asked for, or those that the device granted. */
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

    /** How many requests the send queue holds. */
    public int sendDepth() {
        return sendDepth;
    }

    /** How many receives can be posted; 0 with a shared receive queue. */
    public int receiveDepth() {
        return receiveDepth;
    }

    /** The longest gather list. */
    public int sendPieces() {
        return sendPieces;
    }

    /** The longest scatter list of a receive. */
    public int receivePieces() {
        return receivePieces;
    }

    /** The most data in an inline request. */
    public int inlineBytes() {
        return inlineBytes;
    }

    @Override
    public String toString() {
        return "%d sends of %d pieces, %d receives of %d pieces, %d bytes inline"
                .formatted(sendDepth, sendPieces, receiveDepth, receivePieces, inlineBytes);
    }
}
