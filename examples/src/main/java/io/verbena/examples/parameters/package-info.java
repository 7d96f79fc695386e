/** A parameter server on remote memory. Run {@link io.verbena.examples.parameters.Demo}. */
@NullMarked
package io.verbena.examples.parameters;

import org.jspecify.annotations.NullMarked;
