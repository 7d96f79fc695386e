package io.verbena.memory;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Objects;

/** A list of local ranges, each with the remote offset that it is written to or read from. */
final class RemoteRangeList {
    MemorySegment[] segments = new MemorySegment[4];
    long[] offsets = new long[4];
    long[] lengths = new long[4];
    long[] remotes = new long[4];
    int count;
    long bytes;

    /** Skips an empty range. */
    void add(MemorySegment segment, long offset, long length, long remote) {
        Objects.checkFromIndexSize(offset, length, segment.byteSize());
        if (length == 0) return;
        if (count == segments.length) {
            segments = Arrays.copyOf(segments, 2 * count);
            offsets = Arrays.copyOf(offsets, 2 * count);
            lengths = Arrays.copyOf(lengths, 2 * count);
            remotes = Arrays.copyOf(remotes, 2 * count);
        }
        bytes = Math.addExact(bytes, length);
        segments[count] = segment;
        offsets[count] = offset;
        lengths[count] = length;
        remotes[count++] = remote;
    }

    RemoteRangeList copy() {
        var copy = new RemoteRangeList();
        copy.segments = segments.clone();
        copy.offsets = offsets.clone();
        copy.lengths = lengths.clone();
        copy.remotes = remotes.clone();
        copy.count = count;
        copy.bytes = bytes;
        return copy;
    }

    RemoteRangeList clear() {
        Arrays.fill(segments, 0, count, MemorySegment.NULL);
        count = 0;
        bytes = 0;
        return this;
    }
}
