/** {@code verbena rping}, which speaks the protocol of rdma-core's program of that name. */
@NullMarked
package io.verbena.cli.rping;

import org.jspecify.annotations.NullMarked;
