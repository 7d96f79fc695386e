package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;
import static io.verbena.multirail.MultirailProtocol.LONG;

import io.verbena.base.Opcode;
import io.verbena.base.QueuePairType;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.SharedReceiveBuffers;
import io.verbena.provider.spi.ByteStream;
import io.verbena.verbs.Completion;
import io.verbena.verbs.ConnectedQueuePair;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.Region;
import io.verbena.verbs.SendBatch;
import io.verbena.verbs.SendFlags;
import io.verbena.verbs.SendRequest;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A UC or RC queue pair of a rail. Its chunks arrive in order or not at all, which is how losses are found. */
final class DataQueuePair {
    /** The most work requests that one chunk takes. */
    static final int MAX_REQUESTS = 40;

    private static final SendFlags INLINE_UNSIGNALED = SendFlags.INLINE.and(SendFlags.UNSIGNALED);

    final Rail rail;
    final ConnectedQueuePair pair;
    final boolean isReliable;

    /** The chunks in flight, in the order in which they were sent. */
    final Chunk.Queue inFlight = new Chunk.Queue();

    /** Every transmission up to this serial has arrived, or never will. */
    long settledSerial;

    // These two describe the newest resend.
    long resentSerial;
    long resentAt;

    /** The serial of the newest resend whose last fragment has come from the peer. */
    int echoSerial;

    /** How many requests the device has finished with. A request's id is its number, from 1. */
    long completed;

    /** Null unless the device gives buffers their keys by means of windows. */
    final @Nullable WindowPool windows;

    /** The receive buffers, on a device without shared receive queues. A receive's id is its offset here. */
    private final @Nullable Region receives;

    private final Region headers;
    private final MemorySegment headerMemory;
    private final SendBatch batch;
    private final int depth;
    private long posted;
    private long lastSignaled;
    private long fence;
    private boolean isClosed;

    /** Throws {@link RdmaException} if the device has no queue pair to give. */
    DataQueuePair(Rail rail, QueuePairType type) {
        RailDevice device = rail.device;
        this.rail = rail;
        this.isReliable = type == QueuePairType.RC;
        this.depth = device.sendDepth;

        this.headers = device.adapter.allocate((long) depth * MultirailProtocol.FRAGMENT_HEADER_BYTES);
        Region buffers = null;
        try {
            if (device.privateReceiveDepth > 0)
                buffers = device.allocate((long) device.privateReceiveDepth * MultirailProtocol.MAX_FRAGMENT_BYTES);
            this.pair = device.newDataPair(type, this::onCompletion);
        } catch (RuntimeException failure) {
            if (buffers != null) device.free(buffers);
            headers.close();
            throw failure;
        }
        this.headerMemory = headers.segment();
        this.receives = buffers;
        this.batch = pair.newSendBatch(MAX_REQUESTS);
        this.windows = QueuePairs.usesWindows(device.adapter) ? new WindowPool(this) : null;
    }

    void connect(QueuePairAddress peer) {
        rail.device.queues.markConnected(pair);
        pair.initialize();
        for (long slot = 0; slot < rail.device.privateReceiveDepth; slot++)
            postReceive(slot * MultirailProtocol.MAX_FRAGMENT_BYTES);
        pair.connect(peer);
    }

    private void postReceive(long offset) {
        pair.tryReceive(offset, Objects.requireNonNull(receives), offset, MultirailProtocol.MAX_FRAGMENT_BYTES);
    }

    /** The queue pair is on {@code tcp}, and takes over the connection. */
    void connectOver(ByteStream connection) {
        rail.device.queues.markConnected(pair);
        QueuePairs.connectOver(pair, connection);
    }

    private void onCompletion(Completion completion) {
        rail.channel.markReady();
        if (!completion.isSuccess()) rail.handshake.onBroken(completion.explanation());
        else if (!completion.isReceive()) completed = completion.id();
        else if (!completion.hasImmediate()) onDatagram(completion);
        else if (!rail.channel.state().hasEnded()) onChunk(completion);
        if (receives != null && !isClosed && completion.isReceive()) postReceive(completion.id());
    }

    private void onDatagram(Completion completion) {
        if (!rail.isOnTcp() || completion.length() < MultirailProtocol.HEADER_BYTES) return;
        MemorySegment slab = rail.device.queues.sharedReceives().memoryOf(completion.id());
        rail.channel.onDatagram(
                rail, 0, slab, SharedReceiveBuffers.offsetOf(completion.id()), (int) completion.length());
    }

    private void onChunk(Completion completion) {
        rail.handshake.establish(); // Like a probe, a chunk shows that the peer has connected its queue pairs.
        rail.channel.reports.onHeard(rail);
        ChunkReceiver receiver = rail.channel.receiver;
        int length = (int) completion.length();
        if (completion.opcode() == Opcode.RECEIVE_WRITE) {
            receiver.onWritten(rail, completion.immediate(), length);
        } else if (receives != null) {
            receiver.onFragment(this, completion.immediate(), receives.segment(), completion.id(), length);
        } else {
            MemorySegment slab = rail.device.queues.sharedReceives().memoryOf(completion.id());
            receiver.onFragment(
                    this, completion.immediate(), slab, SharedReceiveBuffers.offsetOf(completion.id()), length);
        }
        if (receives == null) rail.device.onSharedReceive();
    }

    boolean hasRoom() {
        return pair.sendRoom() >= MAX_REQUESTS;
    }

    /** Throws {@link RdmaException}, as {@link #send} does. */
    void write(Chunk chunk, Transfer source, long address, int key) {
        Region region = source.region(rail.device.adapter);
        finish(
                batch.write(posted + 1, address + chunk.offset, key)
                        .add(region, source.regionOffset() + chunk.offset, chunk.bytes),
                chunk);
        batch.tryPost();
    }

    /** Sends the chunk in fragments of one packet each, so that a lost packet does not take the others with it. */
    void send(Chunk chunk, Transfer source, long channel) {
        Region region = source.region(rail.device.adapter);
        int count = chunk.fragments();
        for (int index = 0; index < count; index++) {
            int start = index * chunk.fragmentBytes;
            long header = posted % depth * MultirailProtocol.FRAGMENT_HEADER_BYTES;
            headerMemory.set(LONG, header, channel);
            headerMemory.set(LONG, header + MultirailProtocol.FRAGMENT_OFFSET, chunk.offset + start);
            headerMemory.set(INT, header + MultirailProtocol.FRAGMENT_MESSAGE, (int) chunk.message);
            headerMemory.set(INT, header + MultirailProtocol.FRAGMENT_SERIAL, (int) chunk.serial);
            headerMemory.set(INT, header + MultirailProtocol.FRAGMENT_CHUNK_BYTES, chunk.bytes);
            headerMemory.set(
                    INT,
                    header + MultirailProtocol.FRAGMENT_POSITION,
                    index | count << 8 | (chunk.isTooLarge ? 1 << 16 : 0));
            SendRequest request = batch.send(posted + 1).add(headers, header, MultirailProtocol.FRAGMENT_HEADER_BYTES);
            if (chunk.bytes > 0)
                request.add(
                        region,
                        source.regionOffset() + chunk.offset + start,
                        Math.min(chunk.fragmentBytes, chunk.bytes - start));
            finish(request, chunk);
        }
        batch.tryPost();
    }

    private void finish(SendRequest request, Chunk chunk) {
        request.immediate(MultirailProtocol.immediate(chunk.sequence, chunk.isLast))
                .flags(countPost() ? SendFlags.SIGNALED : SendFlags.UNSIGNALED);
    }

    /** Returns the id for the next request. */
    long nextRequest() {
        return posted + 1;
    }

    /** Counts a signalled request that has been posted with {@link #nextRequest}, and returns that id. */
    long onSignaledPost() {
        lastSignaled = ++posted;
        return posted;
    }

    /** Returns whether the request has to be signalled, to free places in the send queue. */
    private boolean countPost() {
        boolean isSignaled = ++posted - lastSignaled >= depth / 4;
        if (isSignaled) lastSignaled = posted;
        return isSignaled;
    }

    /** Sends a control datagram of a rail on TCP. The send queue must have room. */
    void sendInline(Region region, long offset, long bytes) {
        try {
            SendFlags flags = countPost() ? SendFlags.INLINE : INLINE_UNSIGNALED;
            pair.trySend(posted, region, offset, bytes, flags);
        } catch (RdmaException refusal) {
            rail.handshake.onBroken(refusal.getMessage());
        }
    }

    void raiseFence() {
        fence = posted;
        signalFence();
    }

    boolean hasPassedFence() {
        signalFence();
        return completed >= fence;
    }

    /** Only a signalled request shows that earlier ones are done. The peer ignores a SEND without an immediate. */
    private void signalFence() {
        try {
            if (lastSignaled < fence && pair.trySend(posted + 1, headers, 0, 0)) lastSignaled = ++posted;
        } catch (RdmaException refusal) {
            rail.handshake.onBroken(refusal.getMessage());
        }
    }

    void close() {
        isClosed = true;
        if (windows != null) {
            QueuePairs.stop(pair);
            windows.close();
        }
        if (isReliable || windows == null || windows.isEmpty()) rail.device.closePair(pair, this::freeBuffers);
        else rail.device.closePairKeepingNumber(pair, this::freeBuffers);
    }

    private void freeBuffers() {
        headers.close();
        if (receives != null) rail.device.free(receives);
    }
}
