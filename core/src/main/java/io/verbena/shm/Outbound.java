package io.verbena.shm;

import io.verbena.base.Gid;
import io.verbena.base.QueuePairType;
import io.verbena.linux.Descriptor;
import io.verbena.linux.Mapping;
import io.verbena.soft.Raw;
import io.verbena.soft.Sends;
import io.verbena.soft.SoftRegion;
import io.verbena.spi.Operation;
import io.verbena.spi.WorkRequest;
import org.jspecify.annotations.Nullable;

/** A requester's end of a channel. It turns requests into records. */
final class Outbound {
    // What write returns.
    static final int WRITTEN = 0;
    static final int RING_FULL = 1;
    static final int BAD_LOCAL_KEY = 2;

    final Link link;
    final Channel channel;
    final RingWriter requests;
    final WakeRequest responderWake;
    final Gid peer;
    final int peerQueuePair;

    private final Runnable onDeath;
    private final boolean isDatagram;
    private long bytesWritten;

    private Outbound(Link link, Channel channel, Gid peer, Offer offer, Task requester) {
        this.link = link;
        this.channel = channel;
        this.peer = peer;
        this.peerQueuePair = offer.target();
        this.isDatagram = offer.type() == QueuePairType.UD;
        this.requests = channel.requestWriter();
        this.responderWake = channel.responderWakeRequest(link);
        this.onDeath = requester::rouse;
        link.watch(onDeath);
    }

    /** Makes a channel and offers it, without waiting for an answer. Null if no device has the GID. */
    static @Nullable Outbound open(Switchboard switchboard, Gid peer, Offer offer, Task requester) {
        Link link = switchboard.linkTo(peer);
        if (link == null) return null;
        try (Descriptor file = Mapping.newSealedFile("verbena-channel", Channel.BYTES)) {
            var outbound = new Outbound(link, new Channel(Mapping.ofSealedFile(file)), peer, offer, requester);
            link.sendOffer(offer, file);
            return outbound;
        }
    }

    boolean isEnded() {
        return link.isDead() || Channel.isFinal(channel.responderState());
    }

    boolean isMidMessage() {
        return bytesWritten > 0;
    }

    /** Gives up on the rest of a message. The responder drops the part that it has when the next one begins. */
    void abandonMessage() {
        bytesWritten = 0;
    }

    /** Writes as much of a request as fits, from where the last call stopped. */
    int write(Sends sends, long sequence, int extraFlags) {
        WorkRequest request = sends.get(sequence);
        int operation = request.operation;
        long total = request.pieces.totalBytes();
        long payload = Operation.fetches(operation) || (extraFlags & Ring.PLACED) != 0 ? 0 : total;
        int common = extraFlags | Ring.flagsFor(operation, isDatagram) | solicitation(request);
        while (true) {
            int length = (int) Math.min(payload - bytesWritten, Ring.MAX_PAYLOAD);
            boolean last = bytesWritten + length == payload;
            int flags = common | place(last);
            long record = requests.reserve(flags, length);
            if (record == 0) return RING_FULL;
            if (length > 0
                    && !sends.gather(sequence, bytesWritten, Raw.all(), record + Ring.payloadOffset(flags), length)) {
                return BAD_LOCAL_KEY;
            }
            writeHeader(request, record, flags);
            requests.commit(operation, flags, length, request.immediate, total);
            announce();
            bytesWritten = last ? 0 : bytesWritten + length;
            if (last) return WRITTEN;
        }
    }

    /** Like {@link #write}, for a SEND of one piece that the peer can read. */
    int lend(WorkRequest request, SoftRegion region) {
        long total = request.pieces.totalBytes();
        do {
            long length = Math.min(total - bytesWritten, Ring.MAX_LENT_BYTES);
            boolean last = bytesWritten + length == total;
            int flags = Ring.LENT | Ring.ADDRESSED | solicitation(request) | place(last);
            long record = requests.reserve(flags, 0);
            if (record == 0) return RING_FULL;
            Raw.setLong(record + Ring.ADDRESS, request.pieces.address(0) + bytesWritten);
            Raw.setLong(record + Ring.KEY, length << 32 | Integer.toUnsignedLong(region.key));
            Raw.setLong(record + Ring.OPERAND, region.domain);
            requests.commit(request.operation, flags, 0, request.immediate, total);
            announce();
            bytesWritten = last ? 0 : bytesWritten + length;
        } while (bytesWritten > 0);
        return WRITTEN;
    }

    private static int solicitation(WorkRequest request) {
        return request.has(WorkRequest.SOLICITED) ? Ring.SOLICITED : 0;
    }

    private int place(boolean last) {
        return (bytesWritten == 0 ? Ring.FIRST : 0) | (last ? Ring.LAST : 0);
    }

    private static void writeHeader(WorkRequest request, long record, int flags) {
        if ((flags & Ring.ADDRESSED) == 0) return;
        Raw.setLong(record + Ring.ADDRESS, request.remoteAddress);
        Raw.setLong(record + Ring.KEY, request.remoteKey);
        if (!Operation.isAtomic(request.operation)) return;
        Raw.setLong(record + Ring.OPERAND, request.operand);
        Raw.setLong(record + Ring.EXPECTED, request.expected);
    }

    void announce() {
        responderWake.announce();
    }

    void announceAgain() {
        responderWake.lookAgain();
    }

    void afterFence() {
        responderWake.lookForTheLastTime();
    }

    void close() {
        channel.leave();

        announce();
        link.unwatch(onDeath);
        channel.unmap();
    }
}
