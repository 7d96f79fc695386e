package io.verbena.internal.util;

import io.verbena.internal.linux.CpuAffinity;
import io.verbena.internal.linux.Linux;
import io.verbena.internal.linux.SystemCallException;
import java.util.BitSet;
import java.util.List;

/**
 * Pins a busy-polling thread to a processor. A new thread inherits its creator's affinity, so open devices first: their
 * service threads should stay free to run elsewhere.
 */
public final class ThreadPinning {
    private ThreadPinning() {}

    /** Returns the processors on which the calling thread may run, or an empty list if pinning is unsupported. */
    public static List<Integer> allowed() {
        return Linux.IS_SUPPORTED ? CpuAffinity.get().stream().boxed().toList() : List.of();
    }

    /** Returns false, and changes nothing, if the system refuses or the calling thread is virtual. */
    public static boolean pinCurrentThread(int processor) {
        if (!Linux.IS_SUPPORTED || Thread.currentThread().isVirtual() || processor < 0) return false;
        var only = new BitSet();
        only.set(processor);
        try {
            CpuAffinity.set(only);
            return true;
        } catch (SystemCallException _) {
            return false;
        }
    }
}
