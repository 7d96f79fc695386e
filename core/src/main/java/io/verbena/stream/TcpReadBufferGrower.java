package io.verbena.stream;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.pool.Block;
import io.verbena.internal.pool.BlockPool;
import io.verbena.internal.runtime.EventLoop;

/**
 * Gives a {@link TcpReader} a larger buffer from the pool while the user does not read. The peer may be closing and
 * waiting for its receipt, which can then be sent with as many bytes unread as a stream on RDMA holds by default.
 */
final class TcpReadBufferGrower {
    private static final long STALL_NANOS = MILLISECONDS.toNanos(50);
    private static final int FIRST_BYTES = 64 << 10;
    private static final int MAX_BYTES = 1 << 20;

    private final BlockPool arrivals;
    private final TcpReader reader;
    private final StreamCounters counters;
    private final Runnable onRoom;
    private final EventLoop.Timer stallTimer;
    private long bytesReadBefore;

    TcpReadBufferGrower(StreamEndpointState shared, TcpReader reader, StreamCounters counters, Runnable onRoom) {
        this.arrivals = shared.contextState.arrivals;
        this.reader = reader;
        this.counters = counters;
        this.onRoom = onRoom;
        this.stallTimer = shared.loop.newTimer(this::check);
    }

    /** Call this when the reader's buffer is full. The buffer grows if the user then reads nothing for a while. */
    void onFull() {
        if (stallTimer.isRunning() || reader.capacity() >= MAX_BYTES) return;
        bytesReadBefore = counters.bytesRead;
        stallTimer.start(STALL_NANOS);
    }

    private void check() {
        if (reader.hasRoom()) return;
        if (counters.bytesRead != bytesReadBefore) onFull();
        else if (tryGrow()) onRoom.run();
    }

    /** A TCP stream works without a block, so it leaves half of the pool's share to the streams that need blocks. */
    private boolean tryGrow() {
        int bytes = reader.capacity() < FIRST_BYTES ? FIRST_BYTES : MAX_BYTES;
        if (arrivals.leasedBytes() + bytes > arrivals.capacity() / 2) return false;
        try {
            Block block = arrivals.tryLease(bytes);
            if (block != null) reader.moveTo(block);
            return block != null;
        } catch (RdmaException _) {
            return false; // The system gives no such memory, which may be why the stream is on TCP.
        }
    }

    void stop() {
        stallTimer.stop();
    }
}
