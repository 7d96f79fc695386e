/** The {@code verbena} command. It uses core's public API, and two utilities from {@code internal.util}. */
@NullMarked
package io.verbena.cli;

import org.jspecify.annotations.NullMarked;
