/** The short samples of the manual, each inside a program that a test runs. */
@NullMarked
package io.verbena.examples.tasks;

import org.jspecify.annotations.NullMarked;
