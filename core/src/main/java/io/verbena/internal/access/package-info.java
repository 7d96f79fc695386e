/** Lets the transports reach the private parts of the exported classes in {@code io.verbena.transport}. */
@NullMarked
package io.verbena.internal.access;

import org.jspecify.annotations.NullMarked;
