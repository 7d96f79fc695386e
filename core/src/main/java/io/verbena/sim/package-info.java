/** A deterministic network of RoCEv2 devices, for tests. Start at {@link io.verbena.sim.Simulation}. */
package io.verbena.sim;
