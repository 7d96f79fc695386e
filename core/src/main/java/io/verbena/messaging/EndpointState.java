package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.util.ObjectPool;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** The state that all of an endpoint's sessions share. */
final class EndpointState {
    final ContextState contextState;
    final EventLoop loop;
    final EndpointOptions options;
    final Duration peerTimeout;
    final HandlerInvoker callbacks;
    final ReadyList readyList;
    /** Whether a {@link BlockingEndpoint} drives this endpoint. */
    final boolean isBlocking;

    final Message message;
    final ObjectPool<QueuedSend> queuedSendPool;
    final ObjectPool<InFlightRecord> inFlightRecordPool = new ObjectPool<>(InFlightRecord::new, SendWindow.MAX_RECORDS);
    final ObjectPool<DeferredRecord> deferredRecordPool = new ObjectPool<>(DeferredRecord::new, SendWindow.MAX_RECORDS);
    final ObjectPool<InboundLargeMessage> largeMessagePool =
            new ObjectPool<>(InboundLargeMessage::new, SendWindow.MAX_RECORDS);
    /** A scratch draft, for the send methods that take one buffer. */
    final Draft draft = new Draft();

    int pollCount;
    /** Once this is false, every message but a reply is refused. */
    boolean isAccepting = true;
    /** Tells whether a caller still waits for an announced large reply. If none does, the reply's bytes are skipped. */
    Predicate<Message> isAwaitedReply = _ -> true;

    /** Returns the buffer of the blocked receiver that would get the next message, if a message of this size fits. */
    LongFunction<@Nullable Lease> waitingBuffer = _ -> null;

    private final CRC32C crc = new CRC32C();
    private final byte[] crcInput = new byte[4096];

    EndpointState(
            Context context,
            PollGuard pollGuard,
            EndpointOptions options,
            EndpointHandler handler,
            boolean isBlocking) {
        this.isBlocking = isBlocking;
        this.contextState = pollGuard.contextState;
        this.peerTimeout = context.options().peerTimeout();
        this.loop = pollGuard.loop;
        this.options = options;
        this.callbacks = new HandlerInvoker(handler, isBlocking);
        this.readyList = pollGuard.readyList;
        this.message = new Message(contextState);
        this.queuedSendPool = new ObjectPool<>(QueuedSend::new, Math.max(1024, options.queueDepth()));
    }

    /** Returns whether less than that many quarters of the pool's share for outgoing copies are in use. */
    boolean isStagingBelowQuarters(int quarters) {
        return contextState.staging.leasedBytes() < contextState.staging.capacity() / 4 * quarters;
    }

    /** Verifies the checksum of the EAGER or DATA record at {@code at}. */
    boolean isIntact(long header, MemorySegment memory, long at) {
        return isIntact(
                header,
                memory,
                at + RecordFormat.bodyOffset(RecordFormat.flags(header)),
                RecordFormat.bodyBytes(header));
    }

    /** Returns whether the bytes match the record's checksum, or the record has none. */
    boolean isIntact(long header, MemorySegment memory, long offset, int bytes) {
        return (RecordFormat.flags(header) & RecordFormat.HAS_CHECKSUM) == 0
                || checksum(memory, offset, bytes) == RecordFormat.checksum(header);
    }

    /** Copies the bytes through an array, because wrapping each message in a ByteBuffer would allocate. */
    int checksum(MemorySegment memory, long offset, int bytes) {
        crc.reset();
        for (int done = 0; done < bytes; done += crcInput.length) {
            int length = Math.min(bytes - done, crcInput.length);
            MemorySegment.copy(memory, JAVA_BYTE, offset + done, crcInput, 0, length);
            crc.update(crcInput, 0, length);
        }
        return (int) crc.getValue();
    }
}
