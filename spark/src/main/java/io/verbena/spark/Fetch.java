package io.verbena.spark;

import io.verbena.base.RdmaException;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Fetches a batch of blocks from one executor, as one run of bytes. Spark knows their sizes only roughly, so the first
 * reply brings the exact ones, with the first bytes. The rest comes in chunks, several at a time, each of which may
 * hold many blocks or a part of one.
 */
final class Fetch {
    /** What the first request asks for. So little is not worth a lease. */
    private static final int SMALL_BYTES = 64 << 10;

    private static final int CHUNKS_IN_FLIGHT = 4;

    /** A request whose blocks begin with the batch's {@code first}. */
    private record Pending(Wire.Request request, int first, CompletableFuture<Chunk> reply) {}

    private final Station station;
    private final BlockingPeer peer;
    private final List<Block> blocks;
    private final Sink sink;
    private final Consumer<ManagedBuffer> onBlock;
    private final Queue<Pending> pending = new ArrayDeque<>();

    private long[] sizes = {};

    /** Where each block begins in the run, and then where the run ends. */
    private long[] starts = {};

    private long asked;
    private long received;
    private int finished;

    /** {@code onBlock} gets the blocks in their order, and retains those that it wants to keep. */
    Fetch(Station station, BlockingPeer peer, List<Block> blocks, Sink sink, Consumer<ManagedBuffer> onBlock) {
        this.station = station;
        this.peer = peer;
        this.blocks = blocks;
        this.sink = sink;
        this.onBlock = onBlock;
    }

    /** Throws {@link RdmaException} if the connection fails, or a reply does not come in time. */
    void run(BooleanSupplier isWanted) throws IOException {
        try {
            open();
            while (!pending.isEmpty() && isWanted.getAsBoolean()) takeNext();
        } finally {
            for (Pending unwanted : pending) {
                var _ = unwanted.reply.thenAccept(Chunk::close);
            }
        }
    }

    private void open() throws IOException {
        var request = new Wire.Request(blocks, 0, SMALL_BYTES);
        try (Chunk reply = await(send(request))) {
            sizes = request.sizesIn(reply.bytes());
            starts = new long[sizes.length + 1];
            for (int i = 0; i < sizes.length; i++) starts[i + 1] = starts[i] + sizes[i];
            asked = request.length(sizes);
            askAhead();
            distribute(reply, request.bytesOffset());
        }
    }

    private void takeNext() throws IOException {
        Pending next = pending.remove();
        try (Chunk reply = await(next.reply)) {
            long[] stated = next.request.sizesIn(reply.bytes());
            if (!Arrays.equals(stated, 0, stated.length, sizes, next.first, next.first + stated.length))
                throw new ProtocolException("A block changed its size while it was being fetched.");
            askAhead();
            distribute(reply, next.request.bytesOffset());
        }
    }

    private void askAhead() {
        long total = starts[sizes.length];
        while (asked < total && pending.size() < CHUNKS_IN_FLIGHT) {
            int length = (int) Math.min(total - asked, Wire.MAX_CHUNK_BYTES);
            int first = blockAt(asked);
            int last = blockAt(asked + length - 1);
            var request = new Wire.Request(blocks.subList(first, last + 1), asked - starts[first], length);
            pending.add(new Pending(request, first, send(request)));
            asked += length;
        }
    }

    private int blockAt(long position) {
        int block = finished;
        while (starts[block + 1] <= position) block++;
        return block;
    }

    /**
     * Tasks hold their blocks for as long as they like, so waiting for the pool could deadlock. A reply that gets no
     * lease passes through the endpoint's own buffers, which it leaves at once.
     */
    private CompletableFuture<Chunk> send(Wire.Request request) {
        station.tally.requestsSent.increment();
        Draft draft = new Draft().add(request.toBytes());
        Lease buffer = request.limit() > SMALL_BYTES ? tryLease(request.bytesOffset() + request.limit()) : null;
        if (buffer == null) return peer.requestAsync(draft, station.timeout).thenApply(this::toHeap);
        station.tally.notePeak();
        try {
            return peer.requestAsync(draft, buffer, station.timeout)
                    .thenApply(reply -> reply.size() <= buffer.size() ? inPlace(reply, buffer) : toHeap(reply))
                    .whenComplete((_, _) -> buffer.close());
        } catch (RuntimeException | Error failure) {
            buffer.close();
            throw failure;
        }
    }

    /** Only the bytes that a reply has written are shown to the task. */
    private @Nullable Lease tryLease(long bytes) {
        try {
            return station.context.tryLeaseUnzeroed(bytes);
        } catch (RdmaException _) {
            return null; // This executor's limits keep its pool from growing, which is no fault of the connection.
        }
    }

    private static Chunk inPlace(ReceivedMessage reply, Lease buffer) {
        try (reply) {
            return Chunk.of(buffer.slice(0, reply.size()));
        }
    }

    private Chunk toHeap(ReceivedMessage reply) {
        try (reply) {
            station.tally.notePeak();
            station.tally.bytesOnHeap.add(reply.size());
            return Chunk.of(reply.toByteArray());
        }
    }

    /** Each request has its own deadline. */
    private static Chunk await(CompletableFuture<Chunk> reply) {
        try {
            return reply.join();
        } catch (CompletionException wrapper) {
            throw wrapper.getCause() instanceof RuntimeException failure ? failure : wrapper;
        }
    }

    /** Cuts a reply's bytes at the ends of blocks, and hands over each block that is then whole. */
    private void distribute(Chunk reply, long offset) throws IOException {
        for (long at = offset; finished < sizes.length; ) {
            long length = Math.min(starts[finished + 1] - received, reply.size() - at);
            if (length > 0) sink.add(reply.slice(at, length));
            at += length;
            received += length;
            if (received < starts[finished + 1]) return;
            ManagedBuffer block = sink.finish();
            station.tally.blocksFetched.increment();
            station.tally.bytesFetched.add(sizes[finished++]);
            try {
                onBlock.accept(block);
            } finally {
                block.release();
            }
        }
    }
}
