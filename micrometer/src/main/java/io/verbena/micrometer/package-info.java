/** Verbena's counters as Micrometer's meters. */
@NullMarked
package io.verbena.micrometer;

import org.jspecify.annotations.NullMarked;
