package io.verbena.memory;

/**
 * Where another node's region lies among the global offsets.
 *
 * @param incarnation see {@link LaneRecord#incarnation}
 */
record RemoteRegionInfo(int node, long baseOffset, long bytes, long incarnation) {

    /** Converts a global offset to an offset in the region. Throws unless the whole range lies in the region. */
    long locate(long offset, long length) {
        long inRegion = offset - baseOffset;
        if (inRegion < 0 || length > bytes - inRegion) throw outside(offset, length);
        return inRegion;
    }

    private IndexOutOfBoundsException outside(long offset, long length) {
        return new IndexOutOfBoundsException(
                "%d bytes at offset %d do not lie in node %d's region, which is from %d to %d."
                        .formatted(length, offset, node, baseOffset, baseOffset + bytes));
    }
}
