package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** Calls functions of the C library that take up to five words and return an int. */
final class LibC {
    private static final MethodHandle CALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

    private LibC() {}

    static MemorySegment function(String name) {
        return Linker.nativeLinker().defaultLookup().findOrThrow(name);
    }

    static int check(String name, long a, long b, long c, long d, long e) {
        int result = call(function(name), a, b, c, d, e);
        if (result < 0) throw new IllegalStateException(name + " failed.");
        return result;
    }

    static int call(MemorySegment function, long a, long b, long c, long d, long e) {
        try {
            return (int) CALL.invokeExact(function, a, b, c, d, e);
        } catch (Throwable failure) {
            throw new IllegalStateException(failure);
        }
    }
}
