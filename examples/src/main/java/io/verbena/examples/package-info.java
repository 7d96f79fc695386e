/** Small programs to read and to run. */
@NullMarked
package io.verbena.examples;

import org.jspecify.annotations.NullMarked;
