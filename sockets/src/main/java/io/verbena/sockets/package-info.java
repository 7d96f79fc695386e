/**
 * Moves a program's TCP connections to shared memory or RDMA where both ends allow it. Start the program with {@code
 * -javaagent:verbena-sockets.jar}, or take its sockets from {@link io.verbena.sockets.VerbenaSockets}.
 */
@NullMarked
package io.verbena.sockets;

import org.jspecify.annotations.NullMarked;
