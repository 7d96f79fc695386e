/** Channels that carry frames reliably and in order, and the queues that an endpoint's queue pairs share on a device. */
@NullMarked
package io.verbena.internal.channel;

import org.jspecify.annotations.NullMarked;
