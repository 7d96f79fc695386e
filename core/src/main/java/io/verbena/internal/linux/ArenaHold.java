package io.verbena.internal.linux;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.invoke.MethodType.methodType;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a shared arena from closing. The JDK refuses to close an arena while a native call is using one of its
 * segments, so a thread makes such a call and blocks in it. The call's target is an upcall into Java, so this works on
 * any operating system.
 */
public final class ArenaHold implements AutoCloseable {
    private static final FunctionDescriptor TAKES_A_SEGMENT = FunctionDescriptor.ofVoid(ADDRESS);
    private static final MethodHandle CALL = Linker.nativeLinker().downcallHandle(TAKES_A_SEGMENT);
    private static final long STACK_BYTES = 256 * 1024;

    // An exception in an upcall ends the JVM. A semaphore, unlike a future, can wait when the heap is full.
    private final Semaphore holding = new Semaphore(0);
    private final Semaphore released = new Semaphore(0);
    private final Semaphore finished = new Semaphore(0);
    private volatile @Nullable Throwable failure;

    private ArenaHold() {}

    /** Throws {@link IllegalStateException} if the segment's arena has closed already. */
    public static ArenaHold of(MemorySegment segment) {
        var hold = new ArenaHold();
        Thread.ofPlatform()
                .name("verbena-arena-hold")
                .daemon()
                .stackSize(STACK_BYTES)
                .start(() -> hold.run(segment));
        hold.holding.acquireUninterruptibly();
        Throwable failure = hold.failure;
        if (failure == null) return hold;
        if (segment.scope().isAlive()) throw Linux.unchecked(failure);
        throw new IllegalStateException("The segment's arena has been closed.", failure);
    }

    private void run(MemorySegment segment) {
        try (Arena arena = Arena.ofConfined()) {
            // The upcall declares no parameter, because passing the argument would allocate a segment.
            MethodHandle awaitRelease = MethodHandles.lookup().bind(this, "awaitRelease", methodType(void.class));
            CALL.invokeExact(
                    Linker.nativeLinker().upcallStub(awaitRelease, FunctionDescriptor.ofVoid(), arena), segment);
        } catch (Throwable thrown) {
            failure = thrown;
        } finally {
            holding.release();
            finished.release();
        }
    }

    @SuppressWarnings("unused") // The upcall finds this method by name.
    private void awaitRelease() {
        holding.release();
        released.acquireUninterruptibly();
    }

    /** Returns once the arena can be closed. */
    @Override
    public void close() {
        released.release();
        finished.acquireUninterruptibly();
        finished.release();
    }
}
