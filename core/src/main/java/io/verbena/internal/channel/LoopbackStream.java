package io.verbena.internal.channel;

import io.verbena.provider.spi.ByteStream;
import java.nio.ByteBuffer;

/** The connection of a queue pair on {@code tcp} that is its own peer: it reads what it has written. */
public final class LoopbackStream implements ByteStream {
    private static final int CAPACITY = 64 << 10;

    /** Holds the unread bytes up to its position. */
    private final ByteBuffer unread = ByteBuffer.allocate(CAPACITY);

    private Runnable onReady = () -> {};

    @Override
    public void onReady(Runnable action) {
        onReady = action;
    }

    @Override
    public long tryRead(ByteBuffer target) {
        int moved = move(unread.flip(), target);
        unread.compact();
        return moved;
    }

    @Override
    public long tryRead(ByteBuffer[] targets) {
        long total = 0;
        for (ByteBuffer target : targets) total += tryRead(target);
        return total;
    }

    @Override
    public boolean tryWrite(ByteBuffer source) {
        move(source, unread);
        return !source.hasRemaining();
    }

    @Override
    public boolean tryWrite(ByteBuffer[] sources) {
        for (ByteBuffer source : sources) {
            if (!tryWrite(source)) return false;
        }
        return true;
    }

    private static int move(ByteBuffer source, ByteBuffer target) {
        int bytes = Math.min(source.remaining(), target.remaining());
        target.put(target.position(), source, source.position(), bytes).position(target.position() + bytes);
        source.position(source.position() + bytes);
        return bytes;
    }

    /** Only its queue pair writes, and that is polled after every write, so nothing needs arming. */
    @Override
    public void awaitReadable() {
        if (unread.position() > 0) onReady.run();
    }

    @Override
    public void awaitWritable() {
        if (unread.hasRemaining()) onReady.run();
    }

    @Override
    public void close() {}
}
