/** Publishes Verbena's counters as Micrometer meters. */
@NullMarked
package io.verbena.micrometer;

import org.jspecify.annotations.NullMarked;
