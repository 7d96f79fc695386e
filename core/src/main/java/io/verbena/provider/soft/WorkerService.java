package io.verbena.provider.soft;

/** Drives {@link Worker}s while their owners do not poll, and is their clock: a service thread, or the simulator. */
public interface WorkerService {
    /** A delay that means "no deadline", and that can be added to a time without overflow. */
    long NEVER = Long.MAX_VALUE / 4;

    long nanoTime();

    /** Makes sure that the workers are served by {@code deadline}. Thread-safe, and cheap if they would be anyway. */
    void serveBy(long deadline);
}
