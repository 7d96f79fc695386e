/** The {@code verbena} command. It uses only the public API. */
@NullMarked
package io.verbena.cli;

import org.jspecify.annotations.NullMarked;
