package io.verbena.provider.soft;

/** What stands in for a {@link Worker}'s owner. */
public interface WorkerService {
    /** A delay that stands for "no deadline", and is still safe to add to a time. */
    long NEVER = Long.MAX_VALUE / 4;

    long nanoTime();

    /** Makes sure that the workers are served by {@code deadline}. Thread-safe, and cheap if they would be anyway. */
    void serveBy(long deadline);
}
