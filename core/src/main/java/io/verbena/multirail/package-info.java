/**
 * Bulk transfers that stay fast on a lossy network, use every NIC, and outlive one. Start at {@link
 * io.verbena.multirail.BlockingMultirailEndpoint}, or at the polled {@link io.verbena.multirail.MultirailEndpoint}.
 */
@NullMarked
package io.verbena.multirail;

import org.jspecify.annotations.NullMarked;
