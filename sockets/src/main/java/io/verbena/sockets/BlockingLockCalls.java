package io.verbena.sockets;

import io.verbena.internal.linux.Linux;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SocketChannel;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/**
 * Runs the blocking calls of a thread that holds its channel's {@code blockingLock()}. The streams of {@link Channels} hold that
 * lock on every channel but the JDK's own, so a read that waited with it would stop all writes, and the reverse. A monitor can
 * be given up only by waiting on it, so another thread makes the call meanwhile. The monitor guards this object.
 */
final class BlockingLockCalls {
    /** A thread that both writes and reads mostly has its answer within this time, and spares itself the hand-over. */
    private static final int OWN_READ_MILLIS = 2;

    /** A socket that has just brought an answer has room for this much, and so does a writable link. */
    private static final int OWN_WRITE_BYTES = 16 << 10;

    private static final Executor THREADS = Executors.newCachedThreadPool(BackgroundThreads.factory("call"));

    private final UpgradableSocketChannel channel;
    private final Object monitor;
    private long lastReader;
    private long lastWriter;
    private long bytesSinceRead;

    // A call of this thread would queue behind one that has been handed over.
    private int readsUnderWay;
    private int writesUnderWay;

    BlockingLockCalls(UpgradableSocketChannel channel) {
        this.channel = channel;
        this.monitor = channel.blockingLock();
    }

    /** The streams' buffers are on the heap, and another thread could not use every other kind. */
    static boolean isNeeded(SocketChannel channel, ByteBuffer buffer) {
        return channel.isBlocking() && buffer.hasArray() && Thread.holdsLock(channel.blockingLock());
    }

    int read(ConnectionInput input, ByteBuffer target) throws IOException {
        lastReader = Thread.currentThread().threadId();
        int read = readOrHandOver(input, target);
        bytesSinceRead = 0;
        return read;
    }

    private int readOrHandOver(ConnectionInput input, ByteBuffer target) throws IOException {
        try {
            if (readsUnderWay == 0 && (lastWriter == lastReader || input.available() > 0))
                return input.read(target, OWN_READ_MILLIS);
        } catch (SocketTimeoutException _) {
            // Another thread may want to write by now.
        }
        readsUnderWay++;
        try {
            return handOver(() -> input.read(target, 0));
        } finally {
            readsUnderWay--;
        }
    }

    int write(SocketConnection connection, ByteBuffer source) throws IOException {
        lastWriter = Thread.currentThread().threadId();
        bytesSinceRead += source.remaining();
        ConnectionLink link = connection.link();
        boolean hasRoom = link != null
                ? source.remaining() <= OWN_WRITE_BYTES && link.isWritable()
                : lastReader == lastWriter && bytesSinceRead <= OWN_WRITE_BYTES;
        return hasRoom && writesUnderWay == 0
                ? connection.output.write(source)
                : handOverWrite(connection.output, source);
    }

    private int handOverWrite(ConnectionOutput output, ByteBuffer source) throws IOException {
        writesUnderWay++;
        try {
            return handOver(() -> output.write(source));
        } finally {
            writesUnderWay--;
        }
    }

    /** Returns only when the call has ended, because the call uses the caller's buffer. */
    private int handOver(Callable<Integer> call) throws IOException {
        var task = new FutureTask<>(call) {
            @Override
            protected void done() {
                synchronized (monitor) {
                    monitor.notifyAll();
                }
            }
        };
        if (Thread.currentThread().isVirtual()) Thread.startVirtualThread(task);
        else THREADS.execute(task);
        boolean isInterrupted = false;
        synchronized (monitor) {
            while (!task.isDone()) {
                try {
                    monitor.wait();
                } catch (InterruptedException _) {
                    isInterrupted = true;
                    var _ = channel.closeAfter(new ClosedByInterruptException());
                }
            }
        }
        if (isInterrupted) {
            Thread.currentThread().interrupt();
            throw new ClosedByInterruptException();
        }
        if (task.state() == Future.State.SUCCESS) return task.resultNow();
        if (task.exceptionNow() instanceof IOException failure) throw failure;
        throw Linux.unchecked(task.exceptionNow());
    }
}
