/**
 * RoCEv2 in software. The engine ({@code RoceEngine}, with a requester and a responder for each queue pair) does no I/O
 * and has no clock of its own: a {@code PacketIo} moves its packets, and a {@code WorkerService} gives it the time. The
 * {@code udp} device runs the engine on a socket, and the simulator runs it on a network in memory.
 *
 * <p>Within the engine a PSN is a {@code long} that never wraps. A packet carries only the low 24 bits.
 */
package io.verbena.provider.roce;
