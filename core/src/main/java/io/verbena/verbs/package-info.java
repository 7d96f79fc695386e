/**
 * The verbs, RDMA's low-level API, in the same memory-safe form on every device. Open a {@link
 * io.verbena.verbs.Device}, create a protection domain and a completion queue, register memory as regions, and connect
 * a queue pair. Then post requests to the queue pair, and poll the completion queue for their results.
 *
 * <p>Creating and closing objects is thread-safe. A queue pair, a shared receive queue, a completion queue and a batch
 * may each be used by one thread at a time, and different objects may have different threads. Breaking this rule
 * garbles results, but cannot crash the JVM. Closing twice does nothing; any other use after close throws {@link
 * java.lang.IllegalStateException}.
 */
@NullMarked
package io.verbena.verbs;

import org.jspecify.annotations.NullMarked;
