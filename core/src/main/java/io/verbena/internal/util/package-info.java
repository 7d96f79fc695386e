/** Small helpers that know nothing of RDMA. */
@NullMarked
package io.verbena.internal.util;

import org.jspecify.annotations.NullMarked;
