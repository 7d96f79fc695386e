package io.verbena.internal.linux;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Mapped memory behind a checked segment: an access after {@link #close} throws rather than crashes. */
public final class MemoryMapping implements AutoCloseable {
    private static final int PROT_READ = 1;
    private static final int PROT_WRITE = 2;
    private static final int MAP_SHARED = 1;
    private static final int MAP_PRIVATE_ANONYMOUS = 0x22;
    private static final int MAP_FIXED_NORESERVE = 0x4010;
    private static final long HUGE_PAGE_BYTES = 2 << 20;
    private static final int MFD_CLOEXEC_AND_ALLOW_SEALING = 3;
    private static final int AT_FDCWD = -100;
    private static final int O_RDONLY_AND_CLOEXEC = 0x80000;
    private static final int F_ADD_SEALS = 1033;
    private static final int F_GET_SEALS = 1034;
    private static final int SEAL_SEALS = 1;
    private static final int SEAL_SHRINK = 2;
    private static final int SEAL_GROW = 4;
    private static final int SEEK_END = 2;
    private static final int MADV_REMOVE = 9;

    private final Arena arena = Arena.ofShared();
    private final MemorySegment segment;
    private final long address;
    private final long mappedBytes;

    /** Unmaps the addresses when it has become unreachable. See {@link #reserveAddresses}. */
    private volatile @Nullable MemorySegment reservation;

    private MemoryMapping(long address, long mappedBytes, long alignment, long bytes, boolean isWritable) {
        this.address = address;
        this.mappedBytes = mappedBytes;
        MemorySegment mapped = MemorySegment.ofAddress(address)
                .reinterpret(mappedBytes, arena, _ -> free())
                .asSlice(-address & (alignment - 1), bytes);
        this.segment = isWritable ? mapped : mapped.asReadOnly();
    }

    private void free() {
        if (reservation == null) Syscall.MUNMAP.attempt(address, mappedBytes, 0);
        else
            Syscall.MMAP.attempt(
                    address, mappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE_ANONYMOUS | MAP_FIXED_NORESERVE, -1, 0);
    }

    /** Maps private, zero-filled memory. A large mapping is aligned so that huge pages can back all of it. */
    public static MemoryMapping anonymous(long bytes) {
        long alignment = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 1;
        long mapped = bytes + alignment - 1;
        return new MemoryMapping(
                Syscall.MMAP.call(0, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0),
                mapped,
                alignment,
                bytes,
                true);
    }

    /** Creates a memfd whose size is sealed. */
    public static FileDescriptorHandle newSealedFile(String label, long bytes) {
        FileDescriptorHandle file;
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(label).address();
            file = new FileDescriptorHandle(Syscall.MEMFD_CREATE.call(name, MFD_CLOEXEC_AND_ALLOW_SEALING, 0));
        }
        try {
            Syscall.FTRUNCATE.call(file.number(), bytes, 0);
            Syscall.FCNTL.call(file.number(), F_ADD_SEALS, SEAL_SEALS | SEAL_SHRINK | SEAL_GROW);
            return file;
        } catch (SystemCallException failure) {
            file.close();
            throw failure;
        }
    }

    /** Opens a memfd again, for reading only. The kernel lets nobody map the result writable. This needs {@code /proc}. */
    public static FileDescriptorHandle reopenReadOnly(FileDescriptorHandle file) {
        try (Arena arena = Arena.ofConfined()) {
            long path = arena.allocateFrom("/proc/self/fd/" + file.number()).address();
            return new FileDescriptorHandle(Syscall.OPENAT.call(AT_FDCWD, path, O_RDONLY_AND_CLOEXEC));
        }
    }

    /** Maps a whole file. Rejects a file that could shrink, because touching the lost pages would raise SIGBUS. */
    public static MemoryMapping ofSealedFile(FileDescriptorHandle file) {
        return ofSealedFile(file, true);
    }

    /** Like the method above. The segment of a mapping that is not writable is read-only. */
    public static MemoryMapping ofSealedFile(FileDescriptorHandle file, boolean isWritable) {
        if ((Syscall.FCNTL.call(file.number(), F_GET_SEALS, 0) & SEAL_SHRINK) == 0) {
            throw new SystemCallException("mmap of an unsealed file", Errno.EPERM);
        }
        long bytes = Syscall.LSEEK.call(file.number(), 0, SEEK_END);
        int protection = isWritable ? PROT_READ | PROT_WRITE : PROT_READ;
        long address = Syscall.MMAP.call(0, bytes, protection, MAP_SHARED, file.number(), 0);
        return new MemoryMapping(address, bytes, 1, bytes, isWritable);
    }

    /** Frees whole pages of a mapped file, in every process that maps it. They read as zeros afterwards. */
    public void discard(long offset, long bytes) {
        Syscall.MADVISE.attempt(segment.asSlice(offset, bytes).address(), bytes, MADV_REMOVE);
    }

    public MemorySegment segment() {
        return segment;
    }

    /** Unmaps the memory. Throws {@link IllegalStateException} instead if a native call is using the segment. */
    @Override
    public void close() {
        if (segment.scope().isAlive()) arena.close();
    }

    /**
     * Keeps the addresses valid for as long as this object or a view of the memory is reachable. A close then frees the
     * memory and leaves private pages in its place, so that an unchecked access that races with it does no harm.
     */
    public synchronized void reserveAddresses() {
        long start = address;
        long bytes = mappedBytes;
        if (reservation == null)
            reservation = MemorySegment.NULL.reinterpret(Arena.ofAuto(), _ -> Syscall.MUNMAP.attempt(start, bytes, 0));
    }
}
