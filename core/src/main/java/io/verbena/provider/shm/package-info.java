/**
 * The verbs between the processes of one user on one host.
 *
 * <p>Devices find each other through abstract Unix sockets ({@code PeerLinks}, {@code PeerLink}), and use those only to
 * pass memory files, to wake a sleeper and to learn of a death. A sending queue pair makes a {@code ChannelFile} for each
 * queue pair that it sends to. Its {@code Requester} writes records there, and the other side's {@code Responder}
 * executes them. Where the target has published a region in its {@code DeviceDirectory}, {@code DirectAccess} does a WRITE,
 * READ or atomic by itself instead.
 *
 * <p>A peer can write anything into what is shared, so each value is read once and checked before it is used.
 */
package io.verbena.provider.shm;
