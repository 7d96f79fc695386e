/**
 * One address space across a cluster: each node registers a region, and any node reads and writes it while its owner's
 * threads do nothing. Start at {@link io.verbena.memory.MemoryNode}.
 */
@NullMarked
package io.verbena.memory;

import org.jspecify.annotations.NullMarked;
