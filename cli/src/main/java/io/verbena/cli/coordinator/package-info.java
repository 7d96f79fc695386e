/** The {@code coordinator} command. */
@NullMarked
package io.verbena.cli.coordinator;

import org.jspecify.annotations.NullMarked;
