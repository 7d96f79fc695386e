package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.PollGuard;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.util.ObjectPool;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.function.Predicate;
import java.util.zip.CRC32C;

/** What all of an endpoint's sessions share. */
final class EndpointState {
    final ContextState contextState;
    final EventLoop loop;
    final EndpointOptions options;
    final Duration peerTimeout;
    final HandlerInvoker callbacks;
    final ReadyList readyList;
    /** Whether the endpoint is the inside of a {@link BlockingEndpoint}. */
    final boolean isBlocking;

    final Message message;
    final ObjectPool<QueuedSend> queuedSendPool;
    final ObjectPool<InFlightRecord> inFlightRecordPool =
            new ObjectPool<>(InFlightRecord::new, SendWindow.MAX_RECORDS);
    final ObjectPool<DeferredRecord> deferredRecordPool =
            new ObjectPool<>(DeferredRecord::new, SendWindow.MAX_RECORDS);
    final ObjectPool<InboundLargeMessage> largeMessagePool =
            new ObjectPool<>(InboundLargeMessage::new, SendWindow.MAX_RECORDS);
    /** For the send methods that take one buffer. */
    final Draft draft = new Draft();

    /** Counts the polls. */
    int pollCount;
    /** Once it is false, every message but a reply is refused. */
    boolean isAccepting = true;
    /** Whether anybody still waits for a large reply that has been announced. One that nobody does is skipped. */
    Predicate<Message> isAwaitedReply = _ -> true;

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

    /** Whether less than that many quarters of the pool's share for outgoing copies are in use. */
    boolean isStagingBelowQuarters(int quarters) {
        return contextState.staging.leasedBytes() < contextState.staging.capacity() / 4 * quarters;
    }

    /** Checks the record at {@code at}, which has its bytes in its body. */
    boolean isIntact(long header, MemorySegment memory, long at) {
 return isIntact(header, memory, at + Records.bodyOffset(Records.flags(header)), Records.bodyBytes(header));
    }

    /** Whether the bytes have the record's checksum, if the record has one. */
    boolean isIntact(long header, MemorySegment memory, long offset, int bytes) {
        return (Records.flags(header) & Records.HAS_CHECKSUM) == 0
                || checksum(memory, offset, bytes) == Records.checksum(header);
    }

    /** By way of an array, because a buffer for each message would be garbage. */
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
