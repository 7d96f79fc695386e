/** A context's open devices, and its pool of memory that is registered with them. */
@NullMarked
package io.verbena.internal.pool;

import org.jspecify.annotations.NullMarked;
