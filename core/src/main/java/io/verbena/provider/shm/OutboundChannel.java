package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.util.RawMemory;
import io.verbena.provider.soft.SoftRegion;
import io.verbena.provider.soft.SoftSendQueue;
import io.verbena.provider.spi.WorkOpcodes;
import io.verbena.provider.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** A requester's end of a channel. It offers the channel to the peer, and encodes requests as ring records. */
final class OutboundChannel {
    // The results of write and writeByReference.
    static final int WRITTEN = 0;
    static final int RING_FULL = 1;
    static final int BAD_LOCAL_KEY = 2;

    final PeerLink link;
    final ChannelFile channel;
    final RingWriter requests;
    final DoorbellRequest responderDoorbell;
    final Gid peer;
    final int peerQueuePair;

    private final Runnable closeListener;
    private final boolean isDatagram;
    private long bytesWritten;

    private OutboundChannel(PeerLink link, ChannelFile channel, Gid peer, ChannelOffer offer, WorkerTask requester) {
        this.link = link;
        this.channel = channel;
        this.peer = peer;
        this.peerQueuePair = offer.target();
        this.isDatagram = offer.type() == QueuePairType.UD;
        this.requests = channel.requestWriter();
        this.responderDoorbell = channel.responderDoorbell(link);
        this.closeListener = requester::wake;
        link.addCloseListener(closeListener);
    }

    /** Creates a channel and offers it, without waiting for a reply. Returns null if no device has the GID. */
    static @Nullable OutboundChannel open(PeerLinks links, Gid peer, ChannelOffer offer, WorkerTask requester) {
        PeerLink link = links.linkTo(peer);
        if (link == null) return null;
        try (FileDescriptorHandle file = MemoryMapping.newSealedFile("verbena-channel", ChannelFile.BYTES)) {
            var outbound = new OutboundChannel(
                    link, new ChannelFile(MemoryMapping.ofSealedFile(file)), peer, offer, requester);
            link.sendOffer(offer, file);
            return outbound;
        }
    }

    boolean isEnded() {
        return link.isDead() || ChannelFile.isFinal(channel.responderState());
    }

    boolean isMidMessage() {
        return bytesWritten > 0;
    }

    /** Gives up on the rest of a message. The responder drops the part that it has when the next message begins. */
    void abandonMessage() {
        bytesWritten = 0;
    }

    /** Writes as much of a request as fits, continuing where the last call stopped. */
    int write(SoftSendQueue sends, long sequence, int extraFlags) {
        WorkRequest request = sends.get(sequence);
        int operation = request.operation;
        long total = request.pieces.totalBytes();
        long payload = WorkOpcodes.isReadOrAtomic(operation) || (extraFlags & RingLayout.PLACED) != 0 ? 0 : total;
        int common = extraFlags | RingLayout.flagsFor(operation, isDatagram) | solicitedFlag(request);
        while (true) {
            int length = (int) Math.min(payload - bytesWritten, RingLayout.MAX_PAYLOAD);
            boolean last = bytesWritten + length == payload;
            int flags = common | positionFlags(last);
            long record = requests.reserve(flags, length);
            if (record == 0) return RING_FULL;
            if (length > 0
                    && !sends.gather(
                            sequence,
                            bytesWritten,
                            RawMemory.all(),
                            record + RingLayout.payloadOffset(flags),
                            length)) {
                return BAD_LOCAL_KEY;
            }
            writeHeader(request, record, flags);
            requests.commit(operation, flags, length, request.immediate, total);
            responderDoorbell.notifyPeer();
            bytesWritten = last ? 0 : bytesWritten + length;
            if (last) return WRITTEN;
        }
    }

    /** Works like {@link #write}, but sends only the address of a one-piece SEND whose region the peer has mapped. */
    int writeByReference(WorkRequest request, SoftRegion region) {
        long total = request.pieces.totalBytes();
        do {
            long length = Math.min(total - bytesWritten, RingLayout.MAX_REFERENCED_BYTES);
            boolean last = bytesWritten + length == total;
            int flags = RingLayout.BY_REFERENCE | RingLayout.ADDRESSED | solicitedFlag(request) | positionFlags(last);
            long record = requests.reserve(flags, 0);
            if (record == 0) return RING_FULL;
            RawMemory.setLong(record + RingLayout.ADDRESS, request.pieces.address(0) + bytesWritten);
            RawMemory.setLong(record + RingLayout.KEY, length << 32 | Integer.toUnsignedLong(region.key));
            RawMemory.setLong(record + RingLayout.OPERAND, region.domain);
            requests.commit(request.operation, flags, 0, request.immediate, total);
            responderDoorbell.notifyPeer();
            bytesWritten = last ? 0 : bytesWritten + length;
        } while (bytesWritten > 0);
        return WRITTEN;
    }

    private static int solicitedFlag(WorkRequest request) {
        return request.has(WorkRequest.SOLICITED) ? RingLayout.SOLICITED : 0;
    }

    private int positionFlags(boolean last) {
        return (bytesWritten == 0 ? RingLayout.FIRST : 0) | (last ? RingLayout.LAST : 0);
    }

    private static void writeHeader(WorkRequest request, long record, int flags) {
        if ((flags & RingLayout.ADDRESSED) == 0) return;
        RawMemory.setLong(record + RingLayout.ADDRESS, request.remoteAddress);
        RawMemory.setLong(record + RingLayout.KEY, request.remoteKey);
        if (!WorkOpcodes.isAtomic(request.operation)) return;
        RawMemory.setLong(record + RingLayout.OPERAND, request.operand);
        RawMemory.setLong(record + RingLayout.EXPECTED, request.expected);
    }

    void close() {
        channel.markRequesterClosed();

        responderDoorbell.notifyPeer();
        link.removeCloseListener(closeListener);
        channel.unmap();
    }
}
