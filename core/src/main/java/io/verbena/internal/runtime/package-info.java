/** What runs a transport: the event loop and its timers, the clock, TCP sockets, and the blocking layer. */
@NullMarked
package io.verbena.internal.runtime;

import org.jspecify.annotations.NullMarked;
