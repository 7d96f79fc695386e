/** The checks of the verbs that {@code verbena doctor --full} runs on a user's device. */
@NullMarked
package io.verbena.cli.conformance;

import org.jspecify.annotations.NullMarked;
