package io.verbena.messaging;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.pool.BlockPool;
import io.verbena.transport.ConnectionState;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The sending half of a flow. It accepts messages, writes their records, and reports one result for each, in order. */
final class MessageSender {
    private static final int MESSAGE_BITS = 40;
    private static final long REPLY_FLOW = 1L << (MESSAGE_BITS - 1);
    private static final long MESSAGE_MASK = REPLY_FLOW - 1;
    /** Until the peer has a buffer, a message's data leaves this many frames of the window free for a CANCEL record. */
    private static final int SPARE_FRAMES = 2;

    // These count messages. A completed message has its result, good or bad.
    long accepted;
    long completed;
    long failed;
    long backPressured;
    long bytesAccepted;
    /** How many records the peer has consumed. */
    long acknowledged;

    /** Merges this flow's results with the other flow's. It is null unless a polled endpoint uses both flows. */
    @Nullable
    SendResultSequencer resultSequencer;

    private final EndpointState shared;
    private final Session session;
    private final long handleBase;
    private final boolean isReplyFlow;
    private final int maxInFlight;
    private final int checksumFlag;
    private final @Nullable LongConsumer tracer;
    private final ArrayDeque<QueuedSend> queue = new ArrayDeque<>(1);
    private final ArrayDeque<InFlightRecord> inFlight = new ArrayDeque<>(1);
    private @Nullable FrameWriter frameWriter;
    /** This is null on a device where peers get no key to this end's memory. Large messages then go in frames. */
    private @Nullable RendezvousSender rendezvous;

    private long peerMaxMessageBytes;
    /** The largest message that {@link #reserveEager} takes, or -1 while the fast path is off. */
    private long fastPathLimit = -1;

    private boolean isWritablePending;
    /** Why the peer has refused the oldest message in flight, if it has. */
    private @Nullable RdmaException refusal;

    MessageSender(
            EndpointState shared, Session session, long serial, boolean isReplyFlow, @Nullable LongConsumer tracer) {
        this.isReplyFlow = isReplyFlow;
        this.tracer = tracer;
        this.shared = shared;
        this.session = session;
        this.handleBase = ((serial << MESSAGE_BITS) & Long.MAX_VALUE) | (isReplyFlow ? REPLY_FLOW : 0);
        this.maxInFlight = shared.options.maxInFlight();
        this.checksumFlag = shared.options.checksums() ? RecordFormat.HAS_CHECKSUM : 0;
    }

    void start(FrameWriter connected, HandshakeFields peerFields) {
        frameWriter = connected;
        if (RendezvousSender.isSupportedOn(connected.channel.adapter()))
            rendezvous =
                    new RendezvousSender(shared, session, connected, peerFields.number(Session.FIELD_MAX_CHUNK_BYTES));
        peerMaxMessageBytes = peerFields.number(Session.FIELD_MAX_MESSAGE_BYTES);
        updateFastPath();
    }

    void updateFastPath() {
        boolean isFastPath = frameWriter != null && queue.isEmpty() && session.state() == ConnectionState.CONNECTED;
        fastPathLimit = isFastPath ? Math.min(RecordFormat.MAX_EAGER_BYTES, peerMaxMessageBytes) : -1;
    }

    /**
     * The fast path, for a small message with nothing queued ahead of it. Returns the offset for the message's bytes in
     * {@link #memory}, or {@link FrameChannel#NO_ROOM}, in which case the caller uses {@link #enqueue}.
     */
    int reserveEager(long size, int flags) {
        return size > fastPathLimit ? FrameChannel.NO_ROOM : reserve(flags, (int) size, false);
    }

    MemorySegment memory() {
        return Objects.requireNonNull(frameWriter).channel.buffer();
    }

    /** Sends the message that has been written at the reserved offset, and returns its handle. */
    long commitEager(MemorySegment memory, int body, int size, int flags, long idHigh, long idLow) {
        writeWithChecksum(memory, RecordFormat.EAGER, body, size, flags, idHigh, idLow, false);
        onAccepted(size);
        return handleOf(accepted++);
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long trySend(Draft draft) {
        int body = reserveEager(draft.size(), draft.flags);
        if (body < 0) return enqueue(draft);
        draft.gather(shared.contextState, memory(), body);
        return commitEager(memory(), body, (int) draft.size(), draft.flags, draft.idHigh, draft.idLow);
    }

    /** Reserves room for a record of any kind but EAGER. */
    private int reservePart(int flags, int bodyBytes) {
        return inFlight.size() < SendWindow.MAX_NON_EAGER_RECORDS
                ? reserve(flags, bodyBytes, true)
                : FrameChannel.NO_ROOM;
    }

    private int reserve(int flags, int bodyBytes, boolean hasMore) {
        FrameWriter writer = Objects.requireNonNull(frameWriter);
        if (writer.written - acknowledged >= maxInFlight) return FrameChannel.NO_ROOM;
        int at = writer.reserve(RecordFormat.recordBytes(flags, bodyBytes), hasMore);
        return at < 0 ? at : at + RecordFormat.bodyOffset(flags);
    }

    private void writeWithChecksum(
            MemorySegment memory, int kind, int body, int size, int flags, long idHigh, long idLow, boolean hasMore) {
        int checksum = checksumFlag == 0 ? 0 : shared.checksum(memory, body, size);
        // Zero the padding, or the peer would see what the buffer last held.
        if ((size & 7) != 0) memory.set(RecordFormat.WORD, body + (size & -8L), lastWord(memory, body, size));
        write(memory, body, RecordFormat.header(kind, flags | checksumFlag, size, checksum), idHigh, idLow, hasMore);
    }

    private static long lastWord(MemorySegment memory, int body, int size) {
        return memory.get(RecordFormat.WORD, body + (size & -8L)) & ((1L << (8 * (size & 7))) - 1);
    }

    private void write(MemorySegment memory, int body, long header, long idHigh, long idLow, boolean hasMore) {
        FrameWriter writer = Objects.requireNonNull(frameWriter);
        int flags = RecordFormat.flags(header);
        long at = body - (long) RecordFormat.bodyOffset(flags);
        memory.set(RecordFormat.WORD, at, header);
        if ((flags & RecordFormat.HAS_ID) != 0) {
            memory.set(RecordFormat.WORD, at + RecordFormat.HEADER_BYTES, idHigh);
            memory.set(RecordFormat.WORD, at + RecordFormat.HEADER_BYTES + Long.BYTES, idLow);
        }
        writer.commit(RecordFormat.recordBytes(header), hasMore);
    }

    private void onAccepted(long bytes) {
        bytesAccepted += bytes;
        if (tracer != null) tracer.accept(bytes);
    }

    static boolean isOfReplyFlow(long handle) {
        return (handle & REPLY_FLOW) != 0;
    }

    long handleOf(long number) {
        return handleBase | (number & MESSAGE_MASK);
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long enqueue(Draft draft) {
        session.checkAccepting();
        if (queue.size() >= shared.options.queueDepth()) return pushBack();
        QueuedSend send = shared.queuedSendPool.take();
        boolean isTaken = false;
        try {
            isTaken = send.tryCapture(draft, shared.contextState, poolForCopy());
        } finally {
            if (!isTaken) send.release();
        }
        if (!isTaken) return pushBack();
        send.number = accepted++;
        send.messagesBefore = session.sender.accepted;
        onAccepted(draft.size());
        queue.add(send);
        fastPathLimit = -1;
        if (queue.size() == 1 && frameWriter != null && frameWriter.maySendAtOnce()) session.sendQueued();
        else shared.readyList.add(session);
        return handleOf(accepted - 1);
    }

    /**
     * Returns the pool for the copy of a queued small message, or null if the copy has to wait. Copies for slow peers
     * leave a quarter of the staging pool to each peer's first copy, and a quarter to frames. Further copies come from
     * the share for the program's leases, but only while less than a quarter of that share is in use.
     */
    private @Nullable BlockPool poolForCopy() {
        if (shared.isStagingBelowQuarters(queue.isEmpty() ? 3 : 2)) return shared.contextState.staging;
        BlockPool leases = shared.contextState.leases;
        return leases.leasedBytes() < leases.capacity() / 4 ? leases : null;
    }

    private long pushBack() {
        backPressured++;
        isWritablePending = true;
        if (queue.size() < shared.options.queueDepth()) shared.readyList.addWhenPoolMayHaveRoom(session);
        return Peer.BACK_PRESSURED;
    }

    /** Gives a message's memory back to the caller. The message then arrives as it was sent, or not at all. */
    void withdraw(long handle, RdmaException why) {
        for (QueuedSend send : queue) {
            if (handleOf(send.number) != handle) continue;
            RdmaException failure = Objects.requireNonNullElse(send.failure, why);
            // The entry may stay in the queue for long, and must not keep the caller's leases meanwhile.
            send.release();
            send.failure = failure;
        }
        for (InFlightRecord record : inFlight) {
            if (record.endsMessage && record.block != null && handleOf(record.number) == handle)
                LeaseValidityWord.clear(record.block);
        }
        shared.readyList.add(session);
    }

    /** Writes the records of queued messages, as far as the window allows. Returns how many it wrote. */
    int issueQueued() {
        FrameWriter writer = frameWriter;
        if (writer == null || queue.isEmpty()) return 0;
        long before = writer.written;
        if (rendezvous != null) rendezvous.beginPass();
        while (!queue.isEmpty() && issue(queue.element(), writer)) {
            QueuedSend send = queue.remove();
            send.release();
            shared.queuedSendPool.put(send);
        }
        updateFastPath();
        return (int) (writer.written - before);
    }

    /** Returns whether the message's last record has been written. */
    private boolean issue(QueuedSend send, FrameWriter writer) {
        Draft contents = send.contents;
        if (send.failure == null && contents.size() > peerMaxMessageBytes) send.failure = tooLarge(contents.size());
        if (send.failure != null) return issueEmpty(RecordFormat.CANCEL, send.failure);
        if (isReplyFlow && send.announcedAt == 0 && !session.mayReplyAfter(send.messagesBefore)) return false;
        if (contents.size() <= RecordFormat.MAX_EAGER_BYTES) return issueEager(contents);
        if (send.announcedAt == 0 && !announce(send)) return false;
        boolean peerHasBuffer = acknowledged >= send.announcedAt;
        RendezvousSender chunks = rendezvous != null && rendezvous.isWorthReading(contents.size()) ? rendezvous : null;
        while (send.remaining() > 0) {
            boolean isIssued =
                    chunks == null ? issueData(send, peerHasBuffer, writer) : issueChunk(send, peerHasBuffer, chunks);
            if (!isIssued) return send.failure != null && issueEmpty(RecordFormat.CANCEL, send.failure);
        }
        return issueEnd(send);
    }

    /** Returns false if the record has to wait, or the send has failed. */
    private boolean issueData(QueuedSend send, boolean peerHasBuffer, FrameWriter writer) {
        if (!peerHasBuffer && writer.framesLeft() <= SPARE_FRAMES) return false;
        int bytes = (int) Math.min(send.remaining(), writer.dataRecordBytes() - RecordFormat.HEADER_BYTES);
        int body = reservePart(0, bytes);
        if (body < 0) return false;
        try {
            send.copyTo(memory(), body, bytes);
        } catch (IllegalStateException | WrongThreadException failure) {
            send.failure = QueuedSend.unusableMemory(failure);
            return false;
        }
        writeWithChecksum(memory(), RecordFormat.DATA, body, bytes, 0, 0, 0, true);
        track(shared.inFlightRecordPool.take(), false, null);
        return true;
    }

    /** Returns false if the record has to wait, or the send has failed. */
    private boolean issueChunk(QueuedSend send, boolean peerHasBuffer, RendezvousSender chunks) {
        int body = reservePart(0, RecordFormat.CHUNK_BODY_BYTES);
        InFlightRecord chunk = body < 0 ? null : chunks.writeNextChunk(send, peerHasBuffer, memory(), body);
        if (chunk == null) return false;
        long header =
                RecordFormat.header(RecordFormat.CHUNK, checksumFlag, RecordFormat.CHUNK_BODY_BYTES, chunks.checksum());
        write(memory(), body, header, 0, 0, true);
        track(chunk, false, null);
        return true;
    }

    private boolean issueEnd(QueuedSend send) {
        // Only a blocking send can end before its result has come, so only it needs a validity word.
        RendezvousSender withWord = shared.isBlocking && send.hasExposedLease ? rendezvous : null;
        int bodyBytes = withWord == null ? 0 : RecordFormat.END_BODY_BYTES;
        int body = reservePart(0, bodyBytes);
        if (body < 0) return false;
        InFlightRecord end =
                withWord == null ? shared.inFlightRecordPool.take() : withWord.writeValidityWord(memory(), body);
        if (end == null) return false;
        write(memory(), body, RecordFormat.header(RecordFormat.END, 0, bodyBytes, 0), 0, 0, true);
        end.number = send.number;
        track(end, true, null);
        return true;
    }

    private RdmaException tooLarge(long size) {
        return new RdmaException(
                RdmaException.Kind.REFUSED,
                "A message of %d bytes was not sent: %s takes at most %d. Split it, or raise maxMessageBytes there."
                        .formatted(size, session, peerMaxMessageBytes));
    }

    private boolean issueEager(Draft contents) {
        int size = (int) contents.size();
        int body = reserve(contents.flags, size, true);
        if (body < 0) return false;
        contents.gather(shared.contextState, memory(), body);
        writeWithChecksum(
                memory(), RecordFormat.EAGER, body, size, contents.flags, contents.idHigh, contents.idLow, true);
        return true;
    }

    private boolean announce(QueuedSend send) {
        Draft contents = send.contents;
        int body = reservePart(contents.flags, Long.BYTES);
        if (body < 0) return false;
        memory().set(RecordFormat.WORD, body, contents.size());
        long header = RecordFormat.header(RecordFormat.ANNOUNCEMENT, contents.flags, Long.BYTES, 0);
        write(memory(), body, header, contents.idHigh, contents.idLow, true);
        send.announcedAt = track(shared.inFlightRecordPool.take(), false, null);
        return true;
    }

    /** Writes FINISH. Returns false while a message is queued, or there is no room. */
    boolean issueFinish() {
        return queue.isEmpty() && issueEmpty(RecordFormat.FINISH, null);
    }

    private boolean issueEmpty(int kind, @Nullable RdmaException failure) {
        int body = reservePart(0, 0);
        if (body < 0) return false;
        write(memory(), body, RecordFormat.header(kind, 0, 0, 0), 0, 0, true);
        track(shared.inFlightRecordPool.take(), failure != null, failure);
        return true;
    }

    private long track(InFlightRecord record, boolean endsMessage, @Nullable RdmaException failure) {
        record.count = Objects.requireNonNull(frameWriter).written;
        record.endsMessage = endsMessage;
        record.failure = failure;
        inFlight.add(record);
        return record.count;
    }

    /** Handles this flow's acknowledgement and refusal in the tag of any frame. Returns false on a protocol error. */
    boolean onTag(int tag, FrameWriter writer) {
        long count = acknowledged + FrameTag.consumedSince(acknowledged, tag, isReplyFlow);
        int control = FrameTag.control(tag);
        boolean isRefusal = FrameTag.isRefusal(control) && FrameTag.isReplyFlow(tag) == isReplyFlow;
        if (count == acknowledged) return !isRefusal;
        if (count > writer.recordsSent()) return false;
        writer.onAcknowledged(count);
        if (inFlight.isEmpty() && !isRefusal && refusal == null) {
            // This is the fast path: all of the records are eager messages, and all have been delivered.
            int messages = (int) (count - acknowledged);
            acknowledged = count;
            for (int i = 0; i < messages; i++) report(null);
        }
        while (acknowledged < count) {
            if (++acknowledged == count && isRefusal) onRefused(control);
            InFlightRecord record = inFlight.peek();
            if (record == null || record.count != acknowledged) complete(null);
            else retire(inFlight.remove());
        }
        return true;
    }

    private void onRefused(int control) {
        String why = switch (control) {
            case FrameTag.CORRUPT ->
                "its checksum was wrong. Do not change a message's bytes before its result; else suspect the hardware";
            case FrameTag.WITHDRAWN -> "its send had ended before it was read";
            case FrameTag.NOT_ACCEPTING ->
                "it is shutting down. Send the message to another endpoint, or connect again later";
            default ->
                "it had no buffer to spare for it. Split the message, keep polling while it travels, or raise poolBytes there";
        };
        refusal = new RdmaException(RdmaException.Kind.REFUSED, "%s refused a message: %s.".formatted(session, why));
        QueuedSend head = queue.peek();
        if (head != null && head.number == completed) head.failure = refusal;
    }

    private void retire(InFlightRecord record) {
        boolean endsMessage = record.endsMessage;
        RdmaException failure = record.failure;
        release(record);
        if (endsMessage) complete(failure);
    }

    private void release(InFlightRecord record) {
        if (rendezvous != null) rendezvous.release(record);
        record.failure = null;
        shared.inFlightRecordPool.put(record);
    }

    private void complete(@Nullable RdmaException own) {
        RdmaException failure = own != null ? own : refusal;
        if (failure != null) {
            failed++;
            refusal = null;
        }
        report(failure);
    }

    private void report(@Nullable RdmaException failure) {
        if (resultSequencer == null) shared.callbacks.onResult(session.peer, handleOf(completed++), failure);
        else resultSequencer.onResult(handleOf(completed++), failure);
    }

    boolean hasWork() {
        return !queue.isEmpty() || isWritablePending;
    }

    /** Returns whether every accepted message has its result. */
    boolean isDrained() {
        return completed == accepted;
    }

    /** Returns true, once, when the handler is due to hear that back pressure has ended. */
    boolean takeWritable() {
        if (!isWritablePending || queue.size() >= shared.options.queueDepth()) return false;
        if (poolForCopy() == null && !isDrained()) return false;
        isWritablePending = false;
        return true;
    }

    /** Frees all memory, and fails each message that has no result. The peer must no longer be able to READ. */
    void failAll(RdmaException cause) {
        while (!inFlight.isEmpty()) release(inFlight.remove());
        while (!queue.isEmpty()) queue.remove().release();
        while (completed < accepted) complete(cause);
    }
}
