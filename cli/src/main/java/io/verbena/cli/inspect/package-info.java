/** {@code verbena devices} and {@code verbena doctor}. */
@NullMarked
package io.verbena.cli.inspect;

import org.jspecify.annotations.NullMarked;
