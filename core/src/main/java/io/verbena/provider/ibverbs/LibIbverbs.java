package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.internal.linux.Errno;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Makes the downcalls into libibverbs. Every argument is an integer or a pointer. Both architectures pass those in
 * registers, and a function ignores the registers that it has no parameter for, so two method handles serve all
 * functions.
 */
final class LibIbverbs {
    /** This system property names another file to load, such as the tests' shim of a vendor's driver. */
    private static final String LIBRARY_PROPERTY = "verbena.ibverbs.library";

    private static final int FORK_SUPPORT_UNNEEDED = 2;
    private static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private static final MethodHandle CONTROL = Linker.nativeLinker()
            .downcallHandle(
                    FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG),
                    Linker.Option.captureCallState("errno"));
    private static final MethodHandle DATA_PATH = Linker.nativeLinker()
            .downcallHandle(
                    FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG), Linker.Option.critical(false));

    private final Map<String, Optional<MemorySegment>> functions = new ConcurrentHashMap<>();
    private final SymbolLookup symbols;

    private LibIbverbs(SymbolLookup symbols) {
        this.symbols = symbols;
    }

    /** Returns empty if the library is not installed. */
    static Optional<LibIbverbs> load() {
        LibIbverbs library = loadFile(System.getProperty(LIBRARY_PROPERTY, "libibverbs.so.1"))
                .orElse(null);
        if (library == null) return Optional.empty();
        // On older kernels a fork separates registered pages from the NIC, unless ibv_fork_init runs before the first
        // registration.
        boolean isSafe = library.has("ibv_is_fork_initialized")
                && (int) library.call("ibv_is_fork_initialized", 0, 0, 0) == FORK_SUPPORT_UNNEEDED;
        if (!isSafe) library.call("ibv_fork_init", 0, 0, 0);
        disableScatterToCqe();
        return Optional.of(library);
    }

    /** Loads one of rdma-core's libraries, such as librdmacm. Returns empty if it is not installed. */
    static Optional<LibIbverbs> loadFile(String file) {
        try {
            return Optional.of(new LibIbverbs(SymbolLookup.libraryLookup(file, Arena.global())));
        } catch (IllegalArgumentException _) {
            return Optional.empty();
        }
    }

    /**
     * A ConnectX puts a short message into its completion, and the poll then copies it to the posted address without checking
     * the key. That crashes the JVM if the region has been closed. The driver reads this variable for each new queue pair.
     */
    private static synchronized void disableScatterToCqe() {
        MemorySegment setenv = Linker.nativeLinker().defaultLookup().findOrThrow("setenv");
        try (Arena arena = Arena.ofConfined()) {
            call(
                    setenv,
                    arena.allocateFrom("MLX5_SCATTER_TO_CQE").address(),
                    arena.allocateFrom("0").address(),
                    1,
                    0,
                    0,
                    0);
        }
    }

    boolean has(String name) {
        return functions.computeIfAbsent(name, symbols::find).isPresent();
    }

    long call(String name, long a, long b, long c) {
        return call(function(name), a, b, c, 0, 0, 0);
    }

    MemorySegment function(String name) {
        if (!functions.containsKey(name) && !has(name)) throw new SystemCallException(name, Errno.ENOSYS);
        return functions.getOrDefault(name, Optional.empty()).orElseThrow();
    }

    /** Calls a function and captures {@code errno}. Cast the result to {@code int} unless it is a pointer. */
    static long call(MemorySegment function, long a, long b, long c, long d, long e, long f) {
        try {
            return (long) CONTROL.invokeExact(function, Errno.captureSpace(), a, b, c, d, e, f);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Calls a function without a thread state transition. The function must not block or report by {@code errno}. */
    static long callCritical(MemorySegment function, long a, long b, long c) {
        try {
            return (long) DATA_PATH.invokeExact(function, a, b, c);
        } catch (Throwable failure) {
            throw Linux.unchecked(failure);
        }
    }

    /** Calls a function that returns a pointer, or null with {@code errno} set. Throws on failure. */
    long create(String name, long a, long b, long c, long d) {
        return created(name, call(function(name), a, b, c, d, 0, 0));
    }

    static long created(String name, long pointer) {
        if (pointer == 0) throw new SystemCallException(name, Errno.captured(Errno.captureSpace()));
        return pointer;
    }

    /** Calls a function that returns 0, an error number, or -1 with {@code errno} set. Throws on failure. */
    void run(String name, long a, long b, long c, long d) {
        int result = (int) call(function(name), a, b, c, d, 0, 0);
        if (result != 0)
            throw new SystemCallException(name, result > 0 ? result : Errno.captured(Errno.captureSpace()));
    }

    /** Destroys an object. Ignores a failure, which is normal once the device has been removed. */
    void destroy(String name, long pointer) {
        call(name, pointer, 0, 0);
    }

    static int intAt(long address) {
        return MEMORY.get(JAVA_INT, address);
    }

    static void setIntAt(long address, int value) {
        MEMORY.set(JAVA_INT, address, value);
    }

    static long longAt(long address) {
        return MEMORY.get(JAVA_LONG, address);
    }

    static String stringAt(long address) {
        return MEMORY.getString(address);
    }

    static MemorySegment functionAt(long address) {
        return MemorySegment.ofAddress(longAt(address));
    }
}
