/**
 * The verbs: the same safe API on every device. Start at {@link io.verbena.verbs.Device}.
 *
 * <p>Making and closing objects is thread-safe. A queue pair, a shared receive queue, a completion queue and a batch
 * are each used by one thread at a time, and different ones may have different threads. Breaking that rule garbles
 * results, but cannot crash the JVM. Closing twice does nothing; any other use after close throws {@link
 * java.lang.IllegalStateException}.
 */
@NullMarked
package io.verbena.verbs;

import org.jspecify.annotations.NullMarked;
