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
 * Fetches a batch of blocks from one executor, treating them as one concatenated byte range. Spark knows the blocks'
 * sizes only roughly, so the first reply carries the exact sizes along with the first bytes. The remaining bytes are
 * requested in chunks, several at a time. A chunk may hold many blocks, or part of one block.
 */
final class BlockBatchFetcher {
    /** How much the first request asks for. A reply this small is not worth a lease. */
    private static final int FIRST_REQUEST_BYTES = 64 << 10;

    private static final int CHUNKS_IN_FLIGHT = 4;

    /** A request in flight. {@code first} is the index in the batch of the request's first block. */
    private record PendingChunk(
            ShuffleProtocol.BlockRequest request, int first, CompletableFuture<FetchedChunk> reply) {}

    private final ShuffleEndpoint shuffleEndpoint;
    private final BlockingPeer peer;
    private final List<ShuffleBlock> blocks;
    private final BlockAssembler assembler;
    private final Consumer<ManagedBuffer> onBlock;
    private final Queue<PendingChunk> pending = new ArrayDeque<>();

    private long[] sizes = {};

    /** The offset of each block in the concatenated range, followed by the range's length. */
    private long[] starts = {};

    private long requestedBytes;
    private long receivedBytes;
    private int finishedBlocks;

    /** {@code onBlock} receives the blocks in order, and must retain any block that it keeps. */
    BlockBatchFetcher(
            ShuffleEndpoint shuffleEndpoint,
            BlockingPeer peer,
            List<ShuffleBlock> blocks,
            BlockAssembler assembler,
            Consumer<ManagedBuffer> onBlock) {
        this.shuffleEndpoint = shuffleEndpoint;
        this.peer = peer;
        this.blocks = blocks;
        this.assembler = assembler;
        this.onBlock = onBlock;
    }

    /** Throws {@link RdmaException} if the connection fails, or a reply does not come in time. */
    void run(BooleanSupplier isWanted) throws IOException {
        try {
            fetchFirstChunk();
            while (!pending.isEmpty() && isWanted.getAsBoolean()) receiveNextChunk();
        } finally {
            for (PendingChunk unwanted : pending) {
                var _ = unwanted.reply.thenAccept(FetchedChunk::close);
            }
        }
    }

    private void fetchFirstChunk() throws IOException {
        var request = new ShuffleProtocol.BlockRequest(blocks, 0, FIRST_REQUEST_BYTES);
        try (FetchedChunk reply = await(send(request))) {
            sizes = request.parseReplySizes(reply.bytes());
            starts = new long[sizes.length + 1];
            for (int i = 0; i < sizes.length; i++) starts[i + 1] = starts[i] + sizes[i];
            requestedBytes = request.length(sizes);
            fillRequestWindow();
            splitIntoBlocks(reply, request.payloadOffset());
        }
    }

    private void receiveNextChunk() throws IOException {
        PendingChunk next = pending.remove();
        try (FetchedChunk reply = await(next.reply)) {
            long[] stated = next.request.parseReplySizes(reply.bytes());
            if (!Arrays.equals(stated, 0, stated.length, sizes, next.first, next.first + stated.length))
                throw new ProtocolException("A block changed its size while it was being fetched.");
            fillRequestWindow();
            splitIntoBlocks(reply, next.request.payloadOffset());
        }
    }

    private void fillRequestWindow() {
        long total = starts[sizes.length];
        while (requestedBytes < total && pending.size() < CHUNKS_IN_FLIGHT) {
            int length = (int) Math.min(total - requestedBytes, ShuffleProtocol.MAX_CHUNK_BYTES);
            int first = blockAt(requestedBytes);
            int last = blockAt(requestedBytes + length - 1);
            var request = new ShuffleProtocol.BlockRequest(
                    blocks.subList(first, last + 1), requestedBytes - starts[first], length);
            pending.add(new PendingChunk(request, first, send(request)));
            requestedBytes += length;
        }
    }

    private int blockAt(long position) {
        int block = finishedBlocks;
        while (starts[block + 1] <= position) block++;
        return block;
    }

    /**
     * Sends a request without waiting for the pool: tasks hold their blocks indefinitely, so waiting could deadlock. If
     * no lease is free, the reply arrives in the endpoint's own buffers and is copied to the heap at once.
     */
    private CompletableFuture<FetchedChunk> send(ShuffleProtocol.BlockRequest request) {
        shuffleEndpoint.counters.requestsSent.increment();
        Draft draft = new Draft().add(request.toBytes());
        Lease buffer =
                request.limit() > FIRST_REQUEST_BYTES ? tryLease(request.payloadOffset() + request.limit()) : null;
        if (buffer == null)
            return peer.requestAsync(draft, shuffleEndpoint.timeout).thenApply(this::toHeap);
        shuffleEndpoint.counters.updatePeakPoolBytes();
        try {
            return peer.requestAsync(draft, buffer, shuffleEndpoint.timeout)
                    .thenApply(reply -> reply.size() <= buffer.size() ? inPlace(reply, buffer) : toHeap(reply))
                    .whenComplete((_, _) -> buffer.close());
        } catch (RuntimeException | Error failure) {
            buffer.close();
            throw failure;
        }
    }

    /** The lease need not be zeroed, because the task sees only the bytes that the reply has written. */
    private @Nullable Lease tryLease(long bytes) {
        try {
            return shuffleEndpoint.context.tryLeaseUnzeroed(bytes);
        } catch (RdmaException _) {
            return null; // The pool cannot grow. That is a local limit, and must not fail the connection.
        }
    }

    private static FetchedChunk inPlace(ReceivedMessage reply, Lease buffer) {
        try (reply) {
            return FetchedChunk.of(buffer.slice(0, reply.size()));
        }
    }

    private FetchedChunk toHeap(ReceivedMessage reply) {
        try (reply) {
            shuffleEndpoint.counters.updatePeakPoolBytes();
            shuffleEndpoint.counters.bytesOnHeap.add(reply.size());
            return FetchedChunk.of(reply.toByteArray());
        }
    }

    /** Needs no timeout, because each request has its own deadline. */
    private static FetchedChunk await(CompletableFuture<FetchedChunk> reply) {
        try {
            return reply.join();
        } catch (CompletionException wrapper) {
            throw wrapper.getCause() instanceof RuntimeException failure ? failure : wrapper;
        }
    }

    /** Splits a reply's payload at block boundaries, and delivers each block that is now complete. */
    private void splitIntoBlocks(FetchedChunk reply, long offset) throws IOException {
        for (long at = offset; finishedBlocks < sizes.length; ) {
            long length = Math.min(starts[finishedBlocks + 1] - receivedBytes, reply.size() - at);
            if (length > 0) assembler.add(reply.slice(at, length));
            at += length;
            receivedBytes += length;
            if (receivedBytes < starts[finishedBlocks + 1]) return;
            ManagedBuffer block = assembler.finish();
            shuffleEndpoint.counters.blocksFetched.increment();
            shuffleEndpoint.counters.bytesFetched.add(sizes[finishedBlocks++]);
            try {
                onBlock.accept(block);
            } finally {
                block.release();
            }
        }
    }
}
