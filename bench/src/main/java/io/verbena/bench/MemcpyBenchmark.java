package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Prints the GiB/s of libc's {@code memcpy} of 1 MiB, cycling through a given number of buffers. */
public final class MemcpyBenchmark {
    private static final long SIZE = 1 << 20;
    private static final MethodHandle MEMCPY = Linker.nativeLinker()
            .downcallHandle(
                    Linker.nativeLinker().defaultLookup().findOrThrow("memcpy"),
                    FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG));

    private MemcpyBenchmark() {}

    public static void main(String[] arguments) {
        int buffers = Integer.parseInt(arguments[1]);
        MemorySegment source = Arena.global().allocate(buffers * SIZE, 4096).fill((byte) 1);
        MemorySegment target = Arena.global().allocate(buffers * SIZE, 4096);
        double nanos = BenchmarkTimer.nanosPerOperation(Double.parseDouble(arguments[0]), 16 * buffers, count -> {
            for (int i = 0; i < count; i++)
                copy(target.address() + i % buffers * SIZE, source.address() + i % buffers * SIZE);
        });
        if (target.mismatch(source) != -1) throw new IllegalStateException("The copy differs.");
        System.out.println(SIZE / nanos * 1e9 / (1 << 30));
    }

    private static void copy(long target, long source) {
        try {
            MEMCPY.invokeExact(target, source, SIZE);
        } catch (Throwable failure) {
            throw new IllegalStateException(failure);
        }
    }
}
