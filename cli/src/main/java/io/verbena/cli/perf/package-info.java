/** {@code verbena perf}. A leader measures, and a follower plays the other end; they agree on each round over TCP. */
@NullMarked
package io.verbena.cli.perf;

import org.jspecify.annotations.NullMarked;
