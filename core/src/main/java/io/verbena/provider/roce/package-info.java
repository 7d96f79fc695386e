/**
 * RoCEv2 in software. The engine ({@code RoceEngine}, with a requester and a responder for each queue pair) does no I/O
 * and has no clock of its own: packets come from and go to a {@code PacketIo}, and the time comes from a service. The
 * {@code udp} device puts it on a socket, and the simulator on a network in memory.
 *
 * <p>Within the engine a PSN is a {@code long} that never wraps. Only its low 24 bits travel.
 */
package io.verbena.provider.roce;
