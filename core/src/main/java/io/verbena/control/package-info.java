/**
 * How the nodes of remote memory find each other: the {@link io.verbena.control.ControlPlane}, and the embedded one,
 * the {@link io.verbena.control.Coordinator}.
 */
@NullMarked
package io.verbena.control;

import org.jspecify.annotations.NullMarked;
