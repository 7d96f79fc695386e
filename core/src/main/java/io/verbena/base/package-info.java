/** Values, errors, counters and the poller, which the verbs and the transports share. */
@NullMarked
package io.verbena.base;

import org.jspecify.annotations.NullMarked;
