/** The {@code trace} command. */
@NullMarked
package io.verbena.cli.trace;

import org.jspecify.annotations.NullMarked;
