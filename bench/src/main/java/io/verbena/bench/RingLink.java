package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/**
 * A bare ring in shared memory for each direction, as the floor for Java with checked accesses. It has no results, no
 * sleeping and no defence against its peer. The sender copies from its own buffer, and the receiver reads in place.
 *
 * <p>A record starts on a cache line, with a word that holds its line's number and its length. A record that passes the
 * end of the ring runs on into spare room, so it is never split.
 */
final class RingLink extends Link {
    private static final VarHandle WORD = JAVA_LONG.varHandle();
    private static final int LINE_BYTES = 64;
    private static final int HEADER_BYTES = Long.BYTES;
    private static final int CAPACITY = 256 << 10;
    private static final int MAX_SIZE = CAPACITY / 4;
    private static final int RECORDS_PER_POLL = 64;

    /** The receiver publishes its position in a page of its own, before the records. */
    private static final long HEAD_OFFSET = 0;

    private static final long RECORDS_OFFSET = 4096;
    private static final long RING_BYTES = RECORDS_OFFSET + 2 * CAPACITY;

    private final MemorySegment source = Arena.global().allocate(MAX_SIZE, LINE_BYTES);
    private final MemorySegment outbound;
    private final MemorySegment inbound;
    private long tail;
    private long cachedPeerHead;
    private long head;
    private long publishedHead;

    RingLink(ControlChannel control, boolean isLeader) throws IOException {
        Path file =
                isLeader ? Files.createTempFile(Path.of("/dev/shm"), "verbena-ring", "") : Path.of(control.receive());
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            MemorySegment both = channel.map(FileChannel.MapMode.READ_WRITE, 0, 2 * RING_BYTES, Arena.global());
            outbound = both.asSlice(isLeader ? 0 : RING_BYTES, RING_BYTES);
            inbound = both.asSlice(isLeader ? RING_BYTES : 0, RING_BYTES);
            control.send(file);
            if (isLeader) control.receive();
        } finally {
            if (isLeader) Files.delete(file);
        }
    }

    @Override
    void send() {
        Payload.write(source, 0, size, sent++);
        long next = tail + recordBytes(size);
        while (next + LINE_BYTES - cachedPeerHead > CAPACITY)
            cachedPeerHead = (long) WORD.getAcquire(outbound, HEAD_OFFSET);
        MemorySegment.copy(source, 0, outbound, offsetOf(tail) + HEADER_BYTES, size);
        // Long records leave payload where a later header goes, and the receiver must not take that for a header.
        if (next - tail > LINE_BYTES) outbound.set(JAVA_LONG, offsetOf(next), 0);
        WORD.setRelease(outbound, offsetOf(tail), (long) lineNumber(tail) << Integer.SIZE | size);
        tail = next;
    }

    @Override
    void poll() {
        for (int i = 0; i < RECORDS_PER_POLL; i++) {
            long header = (long) WORD.getAcquire(inbound, offsetOf(head));
            if ((int) (header >>> Integer.SIZE) != lineNumber(head)) return;
            Payload.check(inbound, offsetOf(head) + HEADER_BYTES, (int) header, received++);
            head += recordBytes((int) header);
            if (head - publishedHead >= CAPACITY / 8) {
                publishedHead = head;
                WORD.setRelease(inbound, HEAD_OFFSET, head);
            }
        }
    }

    private static int recordBytes(int size) {
        return (HEADER_BYTES + size + LINE_BYTES - 1) & -LINE_BYTES;
    }

    private static long offsetOf(long position) {
        return RECORDS_OFFSET + (position & (CAPACITY - 1));
    }

    /** The top bit is always set, so that zeroed memory never holds a header, even after the number has wrapped. */
    private static int lineNumber(long position) {
        return (int) (position >>> 6) | Integer.MIN_VALUE;
    }
}
