package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.ByteBuffer;
import java.util.Objects;

/**
 * Copies into a ring that another processor has read. The JDK's vector stores fetch each cache line from that processor
 * before they overwrite it. libc's {@code memcpy} takes the lines without their old contents, which is up to twice as
 * fast. The target must be writable native memory that cannot shrink, and a copy must be short enough for a safepoint
 * to wait for it.
 */
public final class RingCopies {
    /** Below this size, glibc uses vector stores as well. */
    private static final int MIN_LIBC_BYTES = 2048;

    private RingCopies() {}

    /** Throws as {@link MemorySegment#copy} does. */
    public static void copy(MemorySegment source, long from, MemorySegment ring, long to, long length) {
        // Only the JDK's copy survives a mapped file that has been cut short.
        if (length < MIN_LIBC_BYTES || source.isMapped()) MemorySegment.copy(source, from, ring, to, length);
        else if (source.isNative()) Libc.copyNative(source, from, ring, to, length);
        else Libc.copyHeap(source.asSlice(from, length), ring, to);
    }

    public static void copy(byte[] source, MemorySegment ring, long to) {
        if (source.length < MIN_LIBC_BYTES) MemorySegment.copy(source, 0, ring, JAVA_BYTE, to, source.length);
        else Libc.copyHeap(MemorySegment.ofArray(source), ring, to);
    }

    /** Copies from the buffer's position, which stays as it is. {@code ringView} shows the same bytes as the ring. */
    public static void copy(ByteBuffer source, MemorySegment ring, ByteBuffer ringView, int to, int length) {
        if (length < MIN_LIBC_BYTES) ringView.put(to, source, source.position(), length);
        else copy(MemorySegment.ofBuffer(source), 0, ring, to, length);
    }

    /** A program that sends only short messages never pays for linking. */
    private static final class Libc {
        /** {@code memcpy} ignores the last two arguments. With them the linker checks the segments, and holds them. */
        private static final MethodHandle FROM_NATIVE =
                memcpy(FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS, ADDRESS));

        private static final MethodHandle FROM_HEAP =
                memcpy(FunctionDescriptor.ofVoid(JAVA_LONG, ADDRESS, JAVA_LONG, ADDRESS));

        private static MethodHandle memcpy(FunctionDescriptor arguments) {
            Linker linker = Linker.nativeLinker();
            MemorySegment function = linker.defaultLookup().findOrThrow("memcpy");
            return linker.downcallHandle(function, arguments, Linker.Option.critical(true));
        }

        static void copyNative(MemorySegment source, long from, MemorySegment ring, long to, long length) {
            try {
                FROM_NATIVE.invokeExact(
                        addressOf(ring, to, length), addressOf(source, from, length), length, ring, source);
            } catch (Throwable failure) {
                throw Linux.unchecked(failure);
            }
        }

        static void copyHeap(MemorySegment source, MemorySegment ring, long to) {
            try {
                FROM_HEAP.invokeExact(addressOf(ring, to, source.byteSize()), source, source.byteSize(), ring);
            } catch (Throwable failure) {
                throw Linux.unchecked(failure);
            }
        }

        private static long addressOf(MemorySegment memory, long offset, long length) {
            return memory.address() + Objects.checkFromIndexSize(offset, length, memory.byteSize());
        }
    }
}
