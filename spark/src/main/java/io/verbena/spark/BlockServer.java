package io.verbena.spark;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.storage.BlockId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves this executor's blocks. It reads the requested bytes from Spark's shuffle files into the pool, and the
 * requesting executor pulls them from there. The server keeps no state between requests, so neither a dead reader nor
 * an unregistered shuffle leaks anything.
 */
final class BlockServer {
    static final int THREADS = Math.clamp(Runtime.getRuntime().availableProcessors(), 2, 16);

    /** With this many replies in flight, the server's threads send by themselves, and so feel back pressure. */
    private static final int MAX_SENDING_THREADS = 4096;

    private static final long PAUSE_AFTER_FAILURE_NANOS = 100_000_000;
    private static final Logger LOG = LoggerFactory.getLogger(VerbenaPlugin.class);

    /** A parsed request, and the file segments that hold its blocks. */
    private record Reply(
            BlockingPeer reader,
            UUID id,
            ShuffleProtocol.BlockRequest request,
            List<FileSegmentManagedBuffer> segments) {
        long[] sizes() {
            return segments.stream().mapToLong(ManagedBuffer::size).toArray();
        }

        int bytes() throws ProtocolException {
            return request.payloadOffset() + request.length(sizes());
        }
    }

    private final BlockingEndpoint endpoint;
    private final Function<BlockId, ManagedBuffer> blocks;
    private final Duration timeout;
    private final ShuffleCounters counters;
    private final HeapReplyLimiter<Reply> heapLimiter = new HeapReplyLimiter<>();
    private final AtomicInteger repliesInFlight = new AtomicInteger();
    private final AtomicBoolean hasEnded = new AtomicBoolean();

    /** Makes platform threads, because a slow disk would block a virtual thread's carrier. */
    private final ThreadFactory threads =
            Thread.ofPlatform().daemon().name("verbena-shuffle-server-", 0).factory();

    /** Sends the replies that had to wait in {@link #heapLimiter}. The limiter bounds this executor's queue. */
    private final ThreadPoolExecutor delayedReplies =
            new ThreadPoolExecutor(THREADS, THREADS, 1, SECONDS, new LinkedBlockingQueue<>(), threads);

    BlockServer(
            BlockingEndpoint endpoint,
            Function<BlockId, ManagedBuffer> blocks,
            Duration timeout,
            ShuffleCounters counters) {
        this.endpoint = endpoint;
        this.blocks = blocks;
        this.timeout = timeout;
        this.counters = counters;
        delayedReplies.allowCoreThreadTimeOut(true);
    }

    /** Starts the server's threads. They survive any failure, and end only when the endpoint does. */
    void start() {
        for (int i = 0; i < THREADS; i++) threads.newThread(this::serve).start();
    }

    /** Call this before closing the endpoint, so that the server does not log the close as a failure. */
    void stop() {
        int unfinished = repliesInFlight.get();
        if (!hasEnded.getAndSet(true) && unfinished > 0)
            LOG.warn(
                    "The shuffle's server stops with {} replies under way. Their readers lose the connection.",
                    unfinished);
    }

    private void serve() {
        Throwable failure = null;
        while (!hasEnded.get()) {
            try {
                Throwable unlogged = failure;
                failure = null;
                if (unlogged != null) {
                    LockSupport.parkNanos(PAUSE_AFTER_FAILURE_NANOS);
                    logFailure(unlogged);
                }
                serveNext();
            } catch (Throwable thrown) {
                failure = thrown; // Logging can run out of memory too, so the next pass logs inside the try.
            }
        }
    }

    private static void logFailure(Throwable failure) {
        try {
            LOG.error("A thread of the shuffle's server has failed, and goes on", failure);
        } catch (OutOfMemoryError _) {
            // The reader has lost its connection, and logs the failure at its end.
        }
    }

    private void serveNext() throws InterruptedException {
        ReceivedMessage next;
        try {
            next = endpoint.receive(Duration.ofHours(1)).orElse(null);
        } catch (RdmaException | IllegalStateException ended) {
            if (!hasEnded.getAndSet(true))
                LOG.error("This executor's endpoint has ended, so its blocks go by Spark's own path", ended);
            return;
        }
        try (next) {
            if (next != null && next.isRequest()) answer(next);
        }
    }

    private void answer(ReceivedMessage message) {
        BlockingPeer reader = message.sender();
        try {
            var request = ShuffleProtocol.BlockRequest.parse(message.toByteArray());
            send(new Reply(reader, message.id(), request, find(request.blocks())));
        } catch (Exception failure) { // Spark's resolver is Scala, and throws undeclared checked exceptions.
            refuse(reader, message.id(), failure);
        } catch (Error failure) {
            reader.abort(); // Otherwise the reader would wait out its timeout.
            throw failure;
        }
    }

    /**
     * Sends from the pool, or from the heap if the pool is full. Waiting for the pool could deadlock, because this
     * executor's tasks may hold all of it while they wait for blocks from the reader.
     */
    private void send(Reply reply) throws IOException {
        try (Lease lease = endpoint.context().tryLeaseUnzeroed(reply.bytes())) {
            counters.updatePeakPoolBytes();
            if (lease != null) {
                fill(reply, lease.segment().asByteBuffer());
                var _ = transmit(reply.reader, reply.id, lease.slice(0, lease.size()));
                return;
            }
        }
        switch (heapLimiter.admit(reply.reader.identity(), reply)) {
            case ADMITTED -> sendFromHeap(reply);
            case WAITING -> {}
            case REFUSED ->
                throw new IOException("Too many replies wait for their readers. Raise spark.verbena.memory.");
        }
    }

    /** Sends a reply that the limiter has admitted, and releases its place whether or not the send succeeds. */
    private void sendFromHeap(Reply reply) {
        boolean isInFlight = false;
        try {
            ByteBuffer out = ByteBuffer.allocate(reply.bytes());
            fill(reply, out);
            var _ = transmit(reply.reader, reply.id, out.array()).whenComplete((_, _) -> release(reply));
            isInFlight = true;
        } catch (IOException | RuntimeException failure) {
            refuse(reply.reader, reply.id, failure);
        } catch (Error failure) {
            reply.reader.abort();
            throw failure;
        } finally {
            if (!isInFlight) release(reply);
        }
    }

    private void release(Reply ended) {
        Reply next = heapLimiter.release(ended.reader.identity());
        while (next != null && !tryResume(next)) next = heapLimiter.release(next.reader.identity());
    }

    /** Schedules a reply that has waited. Returns false if the reply is dropped instead. */
    private boolean tryResume(Reply reply) {
        if (reply.reader.state() != ConnectionState.CONNECTED) return false;
        try {
            delayedReplies.execute(() -> resume(reply));
            return true;
        } catch (OutOfMemoryError _) {
            reply.reader.abort();
            return false;
        }
    }

    private void resume(Reply reply) {
        try {
            sendFromHeap(reply);
        } catch (RuntimeException | Error failure) {
            logFailure(failure); // Spark would end the executor if this thread died of the failure.
        }
    }

    /** Writes every byte of {@code out} or throws, so that an unzeroed lease never leaks its earlier contents. */
    private void fill(Reply reply, ByteBuffer out) throws IOException {
        ShuffleProtocol.beginReply(out, reply.sizes());
        int length = out.remaining();
        read(reply.segments, reply.request.offset(), out);
        if (out.hasRemaining()) throw new IllegalStateException("The blocks do not fill their reply.");
        counters.bytesServed.add(length);
    }

    private void refuse(BlockingPeer reader, UUID id, Exception cause) {
        var _ = transmit(reader, id, ShuffleProtocol.refusal(cause.toString()));
    }

    private List<FileSegmentManagedBuffer> find(List<ShuffleBlock> wanted) throws IOException {
        List<FileSegmentManagedBuffer> segments = new ArrayList<>(wanted.size());
        for (ShuffleBlock block : wanted) {
            if (!(blocks.apply(block.id()) instanceof FileSegmentManagedBuffer segment))
                throw new IOException(block.id() + " is not in a local file");
            segments.add(segment);
        }
        return segments;
    }

    /** Fills the rest of {@code out}, starting at {@code offset} in the concatenated segments. */
    private static void read(List<FileSegmentManagedBuffer> segments, long offset, ByteBuffer out) throws IOException {
        long skip = offset;
        for (FileSegmentManagedBuffer segment : segments) {
            int length = Math.clamp(segment.size() - skip, 0, out.remaining());
            if (length > 0) read(segment, skip, out.slice(out.position(), length));
            out.position(out.position() + length);
            skip = Math.max(0, skip - segment.size());
        }
    }

    private static void read(FileSegmentManagedBuffer segment, long offset, ByteBuffer out) throws IOException {
        try (FileChannel file = FileChannel.open(segment.getFile().toPath())) {
            while (out.hasRemaining()) {
                if (file.read(out, segment.getOffset() + offset + out.position()) < 0)
                    throw new EOFException(segment.getFile() + " is shorter than its index says");
            }
        }
    }

    private CompletableFuture<Long> transmit(BlockingPeer reader, UUID id, byte[] reply) {
        return transmit(reader, () -> reader.sendAsync(new Draft().add(reply).replyTo(id), timeout));
    }

    /** Closes the lease once the endpoint has accepted or refused the reply. */
    private CompletableFuture<Long> transmit(BlockingPeer reader, UUID id, Lease reply) {
        try {
            return transmit(reader, () -> {
                try (reply) {
                    return reader.sendAsync(new Draft().add(reply).replyTo(id), timeout);
                }
            });
        } catch (RuntimeException | Error failure) {
            reply.close();
            throw failure;
        }
    }

    /**
     * Sends without waiting for the reader. A send blocks under back pressure, so it runs on a virtual thread, where a
     * slow reader delays no other reader. If the send fails, the connection is aborted, so that the reader finds out at
     * once.
     */
    private CompletableFuture<Long> transmit(BlockingPeer reader, Supplier<CompletableFuture<Long>> send) {
        Executor sender = repliesInFlight.get() < MAX_SENDING_THREADS ? Thread::startVirtualThread : Runnable::run;
        var start = new CompletableFuture<Boolean>();
        CompletableFuture<Long> sent = start.thenCompose(_ -> send.get());
        sender.execute(() -> start.complete(true));
        repliesInFlight.incrementAndGet();
        return sent.whenComplete((_, failure) -> {
            repliesInFlight.decrementAndGet();
            if (failure == null) return;
            reader.abort();
            if (failure.getCause() instanceof Error error) logFailure(error);
        });
    }
}
