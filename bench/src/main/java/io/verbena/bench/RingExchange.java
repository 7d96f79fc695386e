package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.verbena.messaging.BlockingEndpoint;
import io.verbena.messaging.BlockingPeer;
import io.verbena.messaging.Draft;
import io.verbena.messaging.EndpointAddress;
import io.verbena.messaging.ReceivedMessage;
import io.verbena.transport.Lease;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** One rank's connections in a ring of processes, and the vector whose chunks it passes around that ring. */
abstract class RingExchange {
    /** It may be lowered between exchanges. */
    long chunkBytes;

    RingExchange(long chunkBytes) {
        this.chunkBytes = chunkBytes;
    }

    abstract MemorySegment vector();

    /** Returns what the previous rank passes to {@link #connect}. */
    abstract String address();

    abstract void connect(String nextRank) throws IOException, InterruptedException;

    /** Sends one chunk to the next rank, while the previous rank's chunk is added to another chunk or replaces it. */
    abstract void exchange(int sentChunk, int receivedChunk, boolean isAdded) throws Exception;

    final MemorySegment chunk(int index) {
        return vector().asSlice(index * chunkBytes, chunkBytes);
    }

    static void add(MemorySegment addend, MemorySegment sum) {
        int floats = (int) (sum.byteSize() / Float.BYTES);
        for (int i = 0; i < floats; i++)
            sum.setAtIndex(JAVA_FLOAT, i, sum.getAtIndex(JAVA_FLOAT, i) + addend.getAtIndex(JAVA_FLOAT, i));
    }

    /**
     * Blocking messaging with default options, and with the vector in a lease. A chunk that is not added is received
     * straight into place.
     */
    static final class OnMessaging extends RingExchange {
        private static final Duration TIMEOUT = Duration.ofSeconds(30);

        private final BlockingEndpoint endpoint = BlockingEndpoint.open();
        private final Lease vector;

        @SuppressWarnings("NullAway.Init") // connect() sets it.
        private BlockingPeer next;

        OnMessaging(long vectorBytes, long chunkBytes) {
            super(chunkBytes);
            vector = endpoint.context().lease(vectorBytes);
        }

        @Override
        MemorySegment vector() {
            return vector.segment();
        }

        @Override
        String address() {
            return endpoint.address().toString();
        }

        @Override
        void connect(String nextRank) throws InterruptedException {
            next = endpoint.connect(EndpointAddress.parse(nextRank));
            ExpectedDevice.check(endpoint.context(), next.path());
        }

        @Override
        void exchange(int sentChunk, int receivedChunk, boolean isAdded) throws Exception {
            Future<Long> sent = next.sendAsync(new Draft().add(vector, sentChunk * chunkBytes, chunkBytes), TIMEOUT);
            try (Lease inPlace = vector.slice(receivedChunk * chunkBytes, chunkBytes);
                    ReceivedMessage message =
                            (isAdded ? endpoint.receive(TIMEOUT) : endpoint.receive(inPlace, TIMEOUT)).orElseThrow()) {
                if (isAdded) add(message.segment(), chunk(receivedChunk));
            }
            sent.get();
        }
    }

    /**
     * Blocking sockets on loopback. A second thread writes, and a chunk that is not added is read straight into place.
     */
    static final class OnTcp extends RingExchange {
        private final ServerSocketChannel listener =
                ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        private final ExecutorService writer = Executors.newSingleThreadExecutor();
        private final MemorySegment vector;
        private final MemorySegment addend;

        @SuppressWarnings("NullAway.Init") // connect() sets it.
        private SocketChannel next;

        private @Nullable SocketChannel previous;

        OnTcp(long vectorBytes, long chunkBytes) throws IOException {
            super(chunkBytes);
            vector = Arena.global().allocate(vectorBytes, 4096);
            addend = Arena.global().allocate(chunkBytes, 4096);
        }

        @Override
        MemorySegment vector() {
            return vector;
        }

        @Override
        String address() {
            return Integer.toString(listener.socket().getLocalPort());
        }

        @Override
        void connect(String nextRank) throws IOException {
            next = SocketChannel.open(
                            new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(nextRank)))
                    .setOption(StandardSocketOptions.TCP_NODELAY, true);
        }

        @Override
        void exchange(int sentChunk, int receivedChunk, boolean isAdded) throws Exception {
            if (previous == null) previous = listener.accept();
            ByteBuffer source = chunk(sentChunk).asByteBuffer();
            Future<Integer> sent = writer.submit(() -> {
                while (source.hasRemaining()) next.write(source);
                return source.position();
            });
            ByteBuffer target = (isAdded ? addend.asSlice(0, chunkBytes) : chunk(receivedChunk)).asByteBuffer();
            while (target.hasRemaining()) {
                if (previous.read(target) < 0) throw new EOFException("The previous rank has ended.");
            }
            if (isAdded) add(addend, chunk(receivedChunk));
            sent.get();
        }
    }
}
