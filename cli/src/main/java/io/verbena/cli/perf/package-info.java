/** {@code verbena perf}. The client measures, the server plays the other end, and they agree on each round over TCP. */
@NullMarked
package io.verbena.cli.perf;

import org.jspecify.annotations.NullMarked;
