/**
 * A byte stream that begins as TCP and moves to RDMA where it can. Start at
 * {@link io.verbena.stream.BlockingStreamEndpoint}, or for an event loop at the polled
 * {@link io.verbena.stream.StreamEndpoint}.
 */
@NullMarked
package io.verbena.stream;

import org.jspecify.annotations.NullMarked;
