package io.verbena.provider.shm;

import io.verbena.base.QueuePairType;

/**
 * The description that a requester sends with the file of a new channel.
 *
 * @param source the requester's queue pair number
 * @param target the responder's queue pair number
 * @param psn the requester's first PSN, which tells this connection from an earlier one between the same queue pairs
 * @param doorbellId the requester's doorbell, which the responder rings when it ends the channel
 */
record ChannelOffer(QueuePairType type, int source, int target, int psn, int doorbellId) {}
