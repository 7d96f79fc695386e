/**
 * {@code verbena pingpong}, which interoperates with the ping-pong programs of rdma-core and sideway. {@code PingPong}
 * is a good model for a program on the verbs.
 */
@NullMarked
package io.verbena.cli.pingpong;

import org.jspecify.annotations.NullMarked;
