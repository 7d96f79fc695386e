package io.verbena.spi;

import io.verbena.linux.Descriptor;
import io.verbena.linux.Linux;
import io.verbena.linux.Mapping;
import io.verbena.linux.SystemCallException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Native memory that stays valid until it is released. */
public final class Memory {
    private static final long PAGE_BYTES = 4096;

    private final MemorySegment segment;
    private final @Nullable Descriptor file;
    private final Runnable release;

    private Memory(MemorySegment segment, @Nullable Descriptor file, Runnable release) {
        this.segment = segment;
        this.file = file;
        this.release = release;
    }

    /** Memory that someone else owns, and keeps valid until {@code release} has run. */
    public static Memory borrowed(MemorySegment segment, Runnable release) {
        return new Memory(segment, null, release);
    }

    /** Memory of this process alone, on any system. */
    @SuppressWarnings("MustBeClosedChecker") // Closed by release.
    public static Memory allocatePrivate(long bytes) {
        if (Linux.IS_SUPPORTED) {
            Mapping mapping = Mapping.anonymous(bytes);
            return new Memory(mapping.segment(), null, mapping::close);
        }
        Arena arena = Arena.ofShared();
        return new Memory(arena.allocate(bytes, PAGE_BYTES), null, arena::close);
    }

    /** Memory that another process can map, if it is given the {@link #file}. */
    public static Memory allocateShareable(String label, long bytes) {
        Descriptor file = Mapping.newSealedFile(label, bytes);
        try {
            Mapping mapping = Mapping.ofSealedFile(file);
            return new Memory(mapping.segment(), file, mapping::close);
        } catch (SystemCallException failure) {
            file.close();
            throw failure;
        }
    }

    public MemorySegment segment() {
        return segment;
    }

    public @Nullable Descriptor file() {
        return file;
    }

    /** Throws {@link IllegalStateException}, and changes nothing, while a native call holds allocated memory. */
    public void release() {
        release.run();
        if (file != null) file.close();
    }
}
