package io.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Keeps a JVM's JIT compiler from interrupting a measurement. On a host with few cores, a compiler thread that takes
 * the core of a polling thread stalls both ends, and makes a latency look a hundred times worse than it is.
 */
final class JitCompilerThreads {
    private static final int PRIO_PROCESS = 0;
    private static final int LOWEST_PRIORITY = 19;

    private JitCompilerThreads() {}

    /** Gives the compiler threads of a process the lowest priority. Threads that they start inherit the priority. */
    static void lowerPriority(ProcessHandle process) {
        try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/" + process.pid() + "/task"))) {
            for (Path thread : threads) {
                if (isCompiler(thread))
                    setLowestPriority(Integer.parseInt(thread.getFileName().toString()));
            }
        } catch (IOException _) {
            // Only Linux lists threads there. Elsewhere the compilers keep their priority.
        }
    }

    private static boolean isCompiler(Path thread) {
        try {
            return Files.readString(thread.resolve("comm")).contains(" CompilerThre");
        } catch (IOException _) {
            // The thread has ended since it was listed.
            return false;
        }
    }

    private static void setLowestPriority(int threadId) {
        Linker linker = Linker.nativeLinker();
        MethodHandle setPriority = linker.downcallHandle(
                linker.defaultLookup().findOrThrow("setpriority"),
                FunctionDescriptor.ofVoid(JAVA_INT, JAVA_INT, JAVA_INT));
        try {
            setPriority.invokeExact(PRIO_PROCESS, threadId, LOWEST_PRIORITY);
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }
}
