package io.verbena.messaging;

import static io.verbena.internal.channel.FrameChannel.NO_ROOM;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.NotAcceptingException;
import io.verbena.internal.pool.BlockPool;
import io.verbena.transport.ConnectionState;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.UUID;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The sending half of a flow. It accepts messages, writes their records, and reports one result for each, in order. */
final class MessageSender extends RecordWriter {

    /** Until the peer has a buffer, a message's data leaves this many frames of the window free for a CANCEL record. */
    private static final int SPARE_FRAMES = 2;

    // These count messages. A completed message has its result, good or bad.

    long completed;
    long failed;
    long backPressured;

    /** Merges this flow's results with the other flow's. It is null unless a polled endpoint uses both flows. */
    @Nullable
    SendResultSequencer resultSequencer;

    private final HandlerInvoker callbacks;

    private final ArrayDeque<QueuedSend> queue = new ArrayDeque<>(1);
    private final ArrayDeque<InFlightRecord> inFlight = new ArrayDeque<>(1);

    /** This is null on a device where peers get no key to this end's memory. Large messages then go in frames. */
    private @Nullable RendezvousSender rendezvous;

    /** The cancelled requests of which the peer has yet to be told. Each was outstanding, which bounds their number. */
    private final SequencedSet<UUID> cancellations = new LinkedHashSet<>();

    private long peerMaxMessageBytes;
    private boolean hasStarted;

    /** Whether a large message has been announced, and its last record has not been written. */
    private boolean isInMidMessage;

    // The data path reads these instead of asking the queues for their sizes.
    private boolean hasQueued;
    private int trackedRecords;

    private boolean isWritablePending;

    /** How many messages, the last ones accepted, were still queued when the connection ended. */
    private int queuedAtEnd;

    /** The size of the largest claim that has failed since the last {@code onWritable}, or -1. */
    private int awaitedClaimBytes = -1;
    /** Why the peer has refused the oldest message in flight, if it has. */
    private @Nullable RdmaException refusal;

    MessageSender(
            EndpointState shared, Session session, long serial, boolean isReplyFlow, @Nullable LongConsumer tracer) {
        super(shared, session, serial, isReplyFlow, tracer);
        this.callbacks = shared.callbacks;
    }

    /** @param messageFlow the sender of the connection's message flow, if this one is of its reply flow */
    void start(HandshakeFields peerFields, @Nullable MessageSender messageFlow) {
        attach(session.channel(), messageFlow);
        hasStarted = true;
        if (RendezvousSender.isSupportedBy(session))
            rendezvous = new RendezvousSender(shared, session, peerFields.number(Session.FIELD_MAX_CHUNK_BYTES));
        peerMaxMessageBytes = peerFields.number(Session.FIELD_MAX_MESSAGE_BYTES);
        updateFastPath();
    }

    void updateFastPath() {
        hasQueued = !queue.isEmpty() || !cancellations.isEmpty();
        boolean isFastPath = hasStarted && !hasQueued && session.state() == ConnectionState.CONNECTED;
        setFastPathLimit(isFastPath ? Math.min(RecordFormat.MAX_EAGER_BYTES, peerMaxMessageBytes) : -1);
    }

    /**
     * Finds room for a small message with nothing queued ahead of it. Returns the offset for the message's bytes in
     * {@link #memory}, or {@link FrameChannel#NO_ROOM}, in which case the caller uses {@link #enqueue}.
     */
    int reserveEager(long size, int flags) {
        int body = size > fastPathLimit ? NO_ROOM : reserveBody(flags, (int) size, false);
        return body >= 0 ? body : reserveAfterWaiting(size, flags);
    }

    /** While a peer on shared memory keeps making room, waiting for that costs less than a copy into the queue. */
    private int reserveAfterWaiting(long size, int flags) {
        while (size <= RecordFormat.MAX_EAGER_BYTES && session.state() == ConnectionState.CONNECTED && awaitRoom()) {
            if (hasQueued) session.sendQueued();
            int body = size > fastPathLimit ? NO_ROOM : reserveBody(flags, (int) size, false);
            if (body >= 0) return body;
        }
        return NO_ROOM;
    }

    /** Like {@link #reserveEager}, for bytes that the user will write. Without room, this counts as back pressure. */
    int reserveForClaim(int size) {
        int body = tryReserveForClaim(size);
        if (body < 0) return onClaimFailed(size);
        // A block of the pool may hold another peer's data, which a message that is written only in part would give
        // away.
        if (!isSharedMemory) memory.asSlice(body, size).fill((byte) 0);
        return body;
    }

    private int tryReserveForClaim(int size) {
        int at = size > fastPathLimit ? NO_ROOM : reservePrivately(RecordFormat.recordBytes(0, size));
        return at < 0 ? at : at + RecordFormat.HEADER_BYTES;
    }

    private int onClaimFailed(int size) {
        dropClaim();
        session.checkAccepting();
        if (hasStarted && size > peerMaxMessageBytes) throw tooLarge(size);
        awaitedClaimBytes = Math.max(awaitedClaimBytes, size);
        var _ = pushBack();
        return NO_ROOM;
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long trySend(Draft draft) {
        int body = reserveEager(draft.size(), draft.flags);
        if (body < 0) return enqueue(draft);
        dropClaim(); // A piece may throw after others have overwritten the claim's room.
        draft.gather(shared.contextState, copier, memory, body);
        writeIdAndTimeout(draft, body);
        return commitEager(body, (int) draft.size(), draft.flags);
    }

    /** Reserves room for a record of any kind but EAGER. */
    private int reservePart(int flags, int bodyBytes) {
        return trackedRecords < SendWindow.MAX_NON_EAGER_RECORDS ? reserveBody(flags, bodyBytes, true) : NO_ROOM;
    }

    /** Returns the handle, or {@link Peer#BACK_PRESSURED}. */
    long enqueue(Draft draft) {
        dropClaim();
        session.checkAccepting();
        if (isQueueFull()) return pushBack();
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
        updateFastPath();
        if (queue.size() == 1 && hasStarted && maySendAtOnce()) session.sendQueued();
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

    private boolean isQueueFull() {
        return queue.size() + recordsBeyondWindow() >= shared.options.queueDepth();
    }

    private long pushBack() {
        backPressured++;
        isWritablePending = true;
        if (!isQueueFull()) shared.readyList.addWhenPoolMayHaveRoom(session);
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

    void cancelRequest(UUID id) {
        cancellations.add(id);
        updateFastPath();
        shared.readyList.add(session);
    }

    void forgetCancellation(UUID id) {
        if (hasQueued && cancellations.remove(id)) updateFastPath();
    }

    /** Writes the records of queued messages, as far as the window allows. Returns how many it wrote. */
    int issueQueued() {
        if (!hasStarted || !hasQueued) return 0;
        long before = written;
        if (rendezvous != null) rendezvous.beginPass();
        while (issueCancellations() && !queue.isEmpty() && issue(queue.element())) {
            isInMidMessage = false;
            QueuedSend send = queue.remove();
            send.release();
            shared.queuedSendPool.put(send);
        }
        updateFastPath();
        return (int) (written - before);
    }

    /** Returns false if there is no room. Cancellations wait while a large message is partly written. */
    private boolean issueCancellations() {
        if (session.state() != ConnectionState.CONNECTED) cancellations.clear();
        while (!cancellations.isEmpty() && !isInMidMessage) {
            int body = reservePart(RecordFormat.HAS_ID, 0);
            if (body < 0) return false;
            UUID id = cancellations.removeFirst();
            writeId(id.getMostSignificantBits(), id.getLeastSignificantBits(), RecordFormat.HAS_ID, body);
            write(body, RecordFormat.header(RecordFormat.REQUEST_CANCEL, RecordFormat.HAS_ID, 0, 0));
            track(shared.inFlightRecordPool.take(), false, null);
        }
        return true;
    }

    /** Returns whether the message's last record has been written. */
    private boolean issue(QueuedSend send) {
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
                    chunks == null ? issueData(send, peerHasBuffer) : issueChunk(send, peerHasBuffer, chunks);
            if (!isIssued) return send.failure != null && issueEmpty(RecordFormat.CANCEL, send.failure);
        }
        return issueEnd(send);
    }

    /** Returns false if the record has to wait, or the send has failed. */
    private boolean issueData(QueuedSend send, boolean peerHasBuffer) {
        if (!peerHasBuffer && framesLeft() <= SPARE_FRAMES) return false;
        int bytes = (int) Math.min(send.remaining(), dataRecordBytes() - RecordFormat.HEADER_BYTES);
        int body = reservePart(0, bytes);
        if (body < 0) return false;
        try {
            send.copyTo(copier, memory, body, bytes);
        } catch (IllegalStateException | WrongThreadException failure) {
            send.failure = QueuedSend.unusableMemory(failure);
            return false;
        }
        writeWithChecksum(RecordFormat.DATA, body, bytes, 0);
        track(shared.inFlightRecordPool.take(), false, null);
        return true;
    }

    /** Returns false if the record has to wait, or the send has failed. */
    private boolean issueChunk(QueuedSend send, boolean peerHasBuffer, RendezvousSender chunks) {
        int body = reservePart(0, RecordFormat.CHUNK_BODY_BYTES);
        InFlightRecord chunk = body < 0 ? null : chunks.writeNextChunk(send, peerHasBuffer, memory, body);
        if (chunk == null) return false;
        long header =
                RecordFormat.header(RecordFormat.CHUNK, checksumFlag, RecordFormat.CHUNK_BODY_BYTES, chunks.checksum());
        write(body, header);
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
                withWord == null ? shared.inFlightRecordPool.take() : withWord.writeValidityWord(memory, body);
        if (end == null) return false;
        write(body, RecordFormat.header(RecordFormat.END, 0, bodyBytes, 0));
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
        int body = reserveBody(contents.flags, size, true);
        if (body < 0) return false;
        contents.gather(shared.contextState, copier, memory, body);
        writeIdAndTimeout(contents, body);
        writeWithChecksum(RecordFormat.EAGER, body, size, contents.flags);
        return true;
    }

    private boolean announce(QueuedSend send) {
        Draft contents = send.contents;
        int body = reservePart(contents.flags, Long.BYTES);
        if (body < 0) return false;
        memory.set(RecordFormat.WORD, body, contents.size());
        long header = RecordFormat.header(RecordFormat.ANNOUNCEMENT, contents.flags, Long.BYTES, 0);
        writeIdAndTimeout(contents, body);
        write(body, header);
        isInMidMessage = true;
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
        write(body, RecordFormat.header(kind, 0, 0, 0));
        track(shared.inFlightRecordPool.take(), failure != null, failure);
        return true;
    }

    private long track(InFlightRecord record, boolean endsMessage, @Nullable RdmaException failure) {
        record.count = written;
        record.endsMessage = endsMessage;
        record.failure = failure;
        inFlight.add(record);
        trackedRecords++;
        return record.count;
    }

    /** Handles this flow's acknowledgement and refusal in the tag of any frame. Returns false on a protocol error. */
    boolean onTag(int tag) {
        int records = FrameTag.consumedSince(acknowledged, tag, isReplyFlow);
        boolean isRefusal = FrameTag.isRefusal(FrameTag.control(tag)) && FrameTag.isReplyFlow(tag) == isReplyFlow;
        if (records == 0) return !isRefusal;
        long count = acknowledged + records;
        if (count > recordsSent()) return false;
        var _ = onConsumed(count, count);
        if (trackedRecords > 0 || isRefusal || refusal != null || resultSequencer != null) {
            retireUpTo(count, isRefusal ? FrameTag.control(tag) : FrameTag.NONE);
            return true;
        }
        // This is the fast path: all of the records are eager messages, and all have been delivered.
        HandlerInvoker invoker = callbacks;
        Peer peer = session.peer;
        acknowledged = count;
        invoker.onResult(peer, handleOf(completed++), null);
        for (int i = 1; i < records; i++) invoker.onResult(peer, handleOf(completed++), null);
        return true;
    }

    /** @param refusalCode why the peer has refused the last of the records, or {@link FrameTag#NONE} */
    private void retireUpTo(long count, int refusalCode) {
        while (acknowledged < count) {
            if (++acknowledged == count && refusalCode != FrameTag.NONE) onRefused(refusalCode);
            InFlightRecord record = inFlight.peek();
            if (record == null || record.count != acknowledged) complete(null);
            else retire(inFlight.remove());
        }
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
        String text = "%s refused a message: %s.".formatted(session, why);
        refusal = control == FrameTag.NOT_ACCEPTING
                ? new NotAcceptingException(text)
                : new RdmaException(RdmaException.Kind.REFUSED, text);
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
        trackedRecords--;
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
        if (resultSequencer == null) callbacks.onResult(session.peer, handleOf(completed++), failure);
        else resultSequencer.onResult(handleOf(completed++), failure);
    }

    boolean hasWork() {
        return hasQueued || isWritablePending || hasFramesToSend();
    }

    /** Returns whether every accepted message has its result. */
    boolean isDrained() {
        return completed == accepted;
    }

    /** Returns true, once, when the handler is due to hear that back pressure has ended. */
    boolean takeWritable() {
        if (!isWritablePending || isQueueFull()) return false;
        if (poolForCopy() == null && !isDrained()) return false;
        if (awaitedClaimBytes >= 0
                && awaitedClaimBytes <= peerMaxMessageBytes
                && tryReserveForClaim(awaitedClaimBytes) < 0) return false;
        awaitedClaimBytes = -1;
        isWritablePending = false;
        return true;
    }

    /** Returns whether the connection has ended before this flow's message with that handle was written whole. */
    boolean hasStayedQueued(long handle) {
        return handle >= handleOf(accepted - queuedAtEnd) && handle < handleOf(accepted);
    }

    /** Frees all memory, and fails each message that has no result. The peer must no longer be able to READ. */
    void failAll(RdmaException cause) {
        while (!inFlight.isEmpty()) release(inFlight.remove());
        if (rendezvous != null) rendezvous.close();
        queuedAtEnd = queue.size();
        while (!queue.isEmpty()) queue.remove().release();
        cancellations.clear();
        updateFastPath();
        while (completed < accepted) complete(cause);
    }
}
