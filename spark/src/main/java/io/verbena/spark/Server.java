package io.verbena.spark;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.Draft;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Lease;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.function.Function;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.storage.BlockId;

/**
 * Reads what other executors ask for from Spark's files into the pool, from where they pull it. It keeps nothing from
 * one request to the next, so neither a dead reader nor an unregistered shuffle leaves anything behind.
 */
final class Server {
    private static final int THREADS = Math.clamp(Runtime.getRuntime().availableProcessors(), 2, 16);
    private static final int MOST_REPLIES_ON_HEAP = 32;

    private final BlockingEndpoint endpoint;
    private final Function<BlockId, ManagedBuffer> blocks;
    private final Duration timeout;
    private final Tally tally;
    private final Semaphore heapRoom = new Semaphore(MOST_REPLIES_ON_HEAP);

    Server(BlockingEndpoint endpoint, Function<BlockId, ManagedBuffer> blocks, Duration timeout, Tally tally) {
        this.endpoint = endpoint;
        this.blocks = blocks;
        this.timeout = timeout;
        this.tally = tally;
    }

    /** Its threads end with the endpoint. They are the platform's, since a slow disk would hold a virtual one's carrier. */
    void start() {
        Thread.Builder threads = Thread.ofPlatform().daemon().name("verbena-shuffle-server-", 0);
        for (int i = 0; i < THREADS; i++) threads.start(this::serve);
    }

    private void serve() {
        try {
            while (true) {
                ReceivedMessage next = endpoint.receive(Duration.ofHours(1)).orElse(null);
                try (next) {
                    if (next != null && next.isRequest()) answer(next);
                }
            }
        } catch (RdmaException | IllegalStateException | InterruptedException _) {
            // The endpoint has closed.
        }
    }

    private void answer(ReceivedMessage message) throws InterruptedException {
        try {
            reply(message, Wire.Request.parse(message.toByteArray()));
        } catch (InterruptedException stop) {
            throw stop;
        } catch (Exception failure) { // Spark's resolver is Scala, and throws what it does not declare.
            send(message, new Draft().add(Wire.refusal(failure.toString())), () -> {});
        }
    }

    private void reply(ReceivedMessage message, Wire.Request request) throws IOException, InterruptedException {
        List<FileSegmentManagedBuffer> segments = find(request.blocks());
        long[] sizes = segments.stream().mapToLong(ManagedBuffer::size).toArray();
        int length = request.length(sizes);
        int replyBytes = request.bytesOffset() + length;
        try (Lease lease = endpoint.context().tryLease(replyBytes)) {
            tally.notePeak();
            ByteBuffer out = lease != null ? lease.segment().asByteBuffer() : ByteBuffer.allocate(replyBytes);
            Wire.beginReply(out, sizes);
            read(segments, request.offset(), out);
            // This executor's own tasks may hold the whole pool while they wait for the asker's, so never wait for it.
            if (lease == null && !heapRoom.tryAcquire(timeout.toNanos(), NANOSECONDS))
                throw new IOException("Too many replies wait for their readers. Raise spark.verbena.memory.");
            tally.bytesServed.add(length);
            if (lease != null) send(message, new Draft().add(lease), () -> {});
            else send(message, new Draft().add(out.array()), heapRoom::release);
        }
    }

    private List<FileSegmentManagedBuffer> find(List<Block> wanted) throws IOException {
        List<FileSegmentManagedBuffer> segments = new ArrayList<>(wanted.size());
        for (Block block : wanted) {
            if (!(blocks.apply(block.id()) instanceof FileSegmentManagedBuffer segment))
                throw new IOException(block.id() + " is not in a local file");
            segments.add(segment);
        }
        return segments;
    }

    /** Fills what remains of {@code out} from the segments laid end to end. */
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

    /** Does not wait for the reader. One that misses a reply loses the connection, and so learns of it. */
    private void send(ReceivedMessage request, Draft reply, Runnable whenOver) {
        var _ = request.sender().sendAsync(reply.replyTo(request.id()), timeout).whenComplete((_, failure) -> {
            whenOver.run();
            if (failure != null) request.sender().abort();
        });
    }
}
