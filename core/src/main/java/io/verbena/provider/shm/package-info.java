/**
 * The verbs between the processes of one user on one host.
 *
 * <p>Devices find each other through abstract Unix sockets ({@code PeerLinks}, {@code PeerLink}), which only pass
 * memory files, wake a sleeping peer and reveal a peer's death. A sending queue pair creates a {@code ChannelFile} for
 * each queue pair that it sends to. Its {@code Requester} writes records there, and the other side's {@code Responder}
 * executes them. If the target has published a region in its {@code DeviceDirectory}, {@code OneSidedFastPath} executes a
 * WRITE, READ or atomic in that region instead.
 *
 * <p>A peer can write anything into shared memory, so each value is read once and checked before it is used.
 */
package io.verbena.provider.shm;
