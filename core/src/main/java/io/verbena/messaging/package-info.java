/**
 * Reliable messages of any size between many peers. Start at {@link io.verbena.messaging.BlockingEndpoint}, or for the
 * most speed at the polled {@link io.verbena.messaging.Endpoint}.
 */
@NullMarked
package io.verbena.messaging;

import org.jspecify.annotations.NullMarked;
