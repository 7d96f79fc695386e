/**
 * RC connections between many endpoints, over one completion queue and one shared receive queue for each device. They
 * are made through a UD queue pair, on the best device that a probe proves to work.
 */
@NullMarked
package io.verbena.mesh;

import org.jspecify.annotations.NullMarked;
