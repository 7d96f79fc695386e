/**
 * InfiniBand's communication management protocol (IBTA vol. 1, chapter 12) with the IP addressing of {@code rdma_cm} (annex 11),
 * for the software providers. It does no I/O and reads no clock: messages and the time go in, messages and events come out.
 */
@NullMarked
package io.verbena.provider.cm;

import org.jspecify.annotations.NullMarked;
