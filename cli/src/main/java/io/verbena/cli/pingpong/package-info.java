/** {@code verbena pingpong}, which can face rdma-core's and sideway's. {@code PingPong} is a model program on the verbs. */
@NullMarked
package io.verbena.cli.pingpong;

import org.jspecify.annotations.NullMarked;
