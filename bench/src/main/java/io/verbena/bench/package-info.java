/** {@code bench/compare}, which measures Verbena, its peers and the machine's limits in one run. */
@NullMarked
package io.verbena.bench;

import org.jspecify.annotations.NullMarked;
