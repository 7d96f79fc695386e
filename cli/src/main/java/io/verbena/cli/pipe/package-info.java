/** The {@code pipe} command. */
@NullMarked
package io.verbena.cli.pipe;

import org.jspecify.annotations.NullMarked;
