package io.verbena.provider.spi;

/**
 * Executes an RC queue pair's one-sided operations on one remote region within the call, with no work request and no
 * completion. An operation does not wait for posted requests, so a caller that needs order first waits for their
 * completions.
 *
 * <p>A method that returns false has not changed the peer's memory. The caller then posts the operation, and the
 * completion reports any error. One thread at a time, but any thread may close the queue pair or a region meanwhile.
 */
public interface DirectAccess {
    /** May change the local bytes even if it returns false. */
    boolean tryRead(RegionHandle region, long address, long length, long remoteOffset);

    boolean tryWrite(RegionHandle region, long address, long length, long remoteOffset);

    /** Executes one of the atomic {@link WorkOpcodes}. {@code operand} is the value to add or to swap in. */
    boolean tryAtomic(int operation, long remoteOffset, long operand, long expected);

    /** Returns the value that the last successful {@link #tryAtomic} found. */
    long oldValue();
}
