/** Helpers that the tests of several modules share. */
@NullMarked
package io.verbena.testing;

import org.jspecify.annotations.NullMarked;
