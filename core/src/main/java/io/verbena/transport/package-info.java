/**
 * What the users of every transport share: the {@link io.verbena.transport.Context} with its options, and the {@link
 * io.verbena.transport.Lease}.
 */
@NullMarked
package io.verbena.transport;

import org.jspecify.annotations.NullMarked;
