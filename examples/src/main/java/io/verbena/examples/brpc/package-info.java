/** A client and a server for the {@code rdma_performance} example of Apache brpc. */
@NullMarked
package io.verbena.examples.brpc;

import org.jspecify.annotations.NullMarked;
