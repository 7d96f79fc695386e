/** Connecting and closing for all transports: the handshake, the choice of path, keep-alive and graceful close. */
@NullMarked
package io.verbena.internal.connection;

import org.jspecify.annotations.NullMarked;
