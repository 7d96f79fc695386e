/** Counters and the wire trace. */
@NullMarked
package io.verbena.internal.metrics;

import org.jspecify.annotations.NullMarked;
