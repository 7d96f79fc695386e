package io.verbena.linux;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.invoke.MethodType.methodType;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Keeps a shared arena from closing. The JDK refuses to close an arena while a native call has one of its segments, so
 * a thread makes such a call and stays in it. The call leads straight back into Java, and so works on any system.
 */
public final class ArenaHold implements AutoCloseable {
    private static final FunctionDescriptor TAKES_A_SEGMENT = FunctionDescriptor.ofVoid(ADDRESS);
    private static final MethodHandle CALL = Linker.nativeLinker().downcallHandle(TAKES_A_SEGMENT);
    private static final long STACK_BYTES = 256 * 1024;

    private final CompletableFuture<Boolean> holding = new CompletableFuture<>();
    private final CompletableFuture<Boolean> released = new CompletableFuture<>();
    private final CompletableFuture<Boolean> finished = new CompletableFuture<>();

    private ArenaHold() {}

    /** Throws {@link IllegalStateException} if the segment's arena has closed already. */
    public static ArenaHold of(MemorySegment segment) {
        var hold = new ArenaHold();
        Thread.ofPlatform()
                .name("verbena-arena-hold")
                .daemon()
                .stackSize(STACK_BYTES)
                .start(() -> hold.run(segment));
        try {
            hold.holding.join();
            return hold;
        } catch (CompletionException failure) {
            throw new IllegalStateException("The segment's arena has been closed.", failure);
        }
    }

    private void run(MemorySegment segment) {
        try (Arena arena = Arena.ofConfined()) {
            MethodHandle stay = MethodHandles.lookup().bind(this, "stay", methodType(void.class, MemorySegment.class));
            CALL.invokeExact(Linker.nativeLinker().upcallStub(stay, TAKES_A_SEGMENT, arena), segment);
        } catch (Throwable failure) {
            holding.completeExceptionally(failure);
        } finally {
            finished.complete(true);
        }
    }

    @SuppressWarnings("unused") // The upcall's target.
    private void stay(MemorySegment held) {
        holding.complete(true);
        released.join();
    }

    /** Returns once the arena can be closed. */
    @Override
    public void close() {
        released.complete(true);
        finished.join();
    }
}
