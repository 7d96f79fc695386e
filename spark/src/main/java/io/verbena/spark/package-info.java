/**
 * Spark's shuffle over RDMA. A job names {@link io.verbena.spark.VerbenaShuffleManager} and
 * {@link io.verbena.spark.VerbenaPlugin} in its settings, and calls neither.
 */
@NullMarked
package io.verbena.spark;

import org.jspecify.annotations.NullMarked;
