package io.verbena.provider.tcp;

import io.verbena.provider.spi.ByteStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.random.RandomGenerator;

/** One end of a connection in memory, which moves a random number of bytes in each call, often none. */
final class ScriptedStream implements ByteStream {
    final Queue<Byte> unread = new ArrayDeque<>();
    ScriptedStream other;
    boolean isClosed;

    /** How many more bytes it takes. */
    long writeBudget = Long.MAX_VALUE;

    private final RandomGenerator random;
    private Runnable onReady;

    private ScriptedStream(RandomGenerator random) {
        this.random = random;
    }

    static ScriptedStream newPair(RandomGenerator random) {
        var one = new ScriptedStream(random);
        one.other = new ScriptedStream(random);
        one.other.other = one;
        return one;
    }

    private int step() {
        return random.nextInt(1 << random.nextInt(1, 18));
    }

    @Override
    public void onReady(Runnable action) {
        onReady = action;
    }

    @Override
    public long tryRead(ByteBuffer target) {
        return tryRead(new ByteBuffer[] {target});
    }

    @Override
    public long tryRead(ByteBuffer[] targets) {
        if (unread.isEmpty() && other.isClosed) return -1;
        int bytes = Math.min(step(), unread.size());
        int done = 0;
        for (ByteBuffer target : targets) {
            for (; done < bytes && target.hasRemaining(); done++) target.put(unread.remove());
        }
        return done;
    }

    @Override
    public boolean tryWrite(ByteBuffer source) {
        return tryWrite(new ByteBuffer[] {source});
    }

    /** Short writes are taken whole, as a socket with room takes the last acknowledgement before a close. */
    @Override
    public boolean tryWrite(ByteBuffer[] sources) {
        long left = Math.min(Math.max(step(), FrameHeader.MAX_BYTES), writeBudget);
        for (ByteBuffer source : sources) {
            for (; left > 0 && source.hasRemaining(); left--, writeBudget--) other.unread.add(source.get());
        }
        return !sources[sources.length - 1].hasRemaining();
    }

    @Override
    public void awaitReadable() {
        onReady.run();
    }

    @Override
    public void awaitWritable() {
        onReady.run();
    }

    @Override
    public void close() {
        isClosed = true;
    }
}
