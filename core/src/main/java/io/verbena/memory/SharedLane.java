package io.verbena.memory;

import io.verbena.internal.runtime.Promise;
import java.lang.foreign.MemorySegment;
import java.util.OptionalLong;

/** A {@link CallScheduler} that any thread may use, with whatever keeps it polled. */
interface SharedLane {
    /** See {@link CallScheduler#transferDirectly}. */
    boolean transferDirectly(Operation operation, long address, MemorySegment local);

    /** See {@link CallScheduler#atomicDirectly}. */
    OptionalLong atomicDirectly(Operation operation, long address, long operand, long expected);

    <T> Promise<T> begin(RemoteCall<T> call);

    void close();
}
