package io.verbena.provider.spi;

import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.MemoryMapping;
import io.verbena.internal.linux.SystemCallException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Native memory that stays valid until it is released. */
public final class NativeMemory {
    private static final long PAGE_BYTES = 4096;

    private final MemorySegment segment;
    private final @Nullable FileDescriptorHandle file;
    private final Runnable release;

    private NativeMemory(MemorySegment segment, @Nullable FileDescriptorHandle file, Runnable release) {
        this.segment = segment;
        this.file = file;
        this.release = release;
    }

    /** Wraps memory that its owner keeps valid until {@code release} has run. */
    public static NativeMemory borrowed(MemorySegment segment, Runnable release) {
        return new NativeMemory(segment, null, release);
    }

    /** Allocates memory that only this process can access. Works on any operating system. */
    @SuppressWarnings("MustBeClosedChecker") // release() closes the arena.
    public static NativeMemory allocatePrivate(long bytes) {
        if (Linux.IS_SUPPORTED) {
            MemoryMapping mapping = MemoryMapping.anonymous(bytes);
            return new NativeMemory(mapping.segment(), null, mapping::close);
        }
        Arena arena = Arena.ofShared();
        return new NativeMemory(arena.allocate(bytes, PAGE_BYTES), null, arena::close);
    }

    /** Allocates memory that another process can map, given the {@link #file}. */
    public static NativeMemory allocateShareable(String label, long bytes) {
        FileDescriptorHandle file = MemoryMapping.newSealedFile(label, bytes);
        try {
            MemoryMapping mapping = MemoryMapping.ofSealedFile(file);
            return new NativeMemory(mapping.segment(), file, mapping::close);
        } catch (SystemCallException failure) {
            file.close();
            throw failure;
        }
    }

    public MemorySegment segment() {
        return segment;
    }

    public @Nullable FileDescriptorHandle file() {
        return file;
    }

    /** Throws {@link IllegalStateException}, and changes nothing, if a native call is using allocated memory. */
    public void release() {
        release.run();
        if (file != null) file.close();
    }
}
