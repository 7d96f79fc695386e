package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.util.ThreadPinning;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Measures libc's {@code memcpy} of 1 MiB. The {@link CommandLoop}'s command is {@code BUFFERS SECONDS}, with the
 * number of buffers to cycle through.
 */
public final class MemcpyBenchmark {
    private static final long SIZE = 1 << 20;
    private static final int MAX_BUFFERS = 4;
    private static final MethodHandle MEMCPY = Linker.nativeLinker()
            .downcallHandle(
                    Linker.nativeLinker().defaultLookup().findOrThrow("memcpy"),
                    FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG));

    private MemcpyBenchmark() {}

    public static void main(String[] arguments) throws Exception {
        CommandLoop.serve(() -> {
            ThreadPinning.pinCurrentThread(BenchmarkTimer.twoProcessors().getFirst());
            MemorySegment source =
                    Arena.global().allocate(MAX_BUFFERS * SIZE, 4096).fill((byte) 1);
            MemorySegment target = Arena.global().allocate(MAX_BUFFERS * SIZE, 4096);
            return (words, seconds) -> {
                long bytes = Integer.parseInt(words.getFirst()) * SIZE;
                return microsPerCopy(source.asSlice(0, bytes), target.asSlice(0, bytes), seconds);
            };
        });
    }

    private static double microsPerCopy(MemorySegment source, MemorySegment target, double seconds) {
        int buffers = (int) (source.byteSize() / SIZE);
        target.fill((byte) 0);
        double nanos = BenchmarkTimer.run(seconds, 16 * buffers, count -> {
            for (int i = 0; i < count; i++)
                copy(target.address() + i % buffers * SIZE, source.address() + i % buffers * SIZE);
        });
        if (target.mismatch(source) != -1) throw new IllegalStateException("The copy differs.");
        return nanos / 1000;
    }

    private static void copy(long target, long source) {
        try {
            MEMCPY.invokeExact(target, source, SIZE);
        } catch (Throwable failure) {
            throw new IllegalStateException(failure);
        }
    }
}
