package io.verbena.provider.shm;

import io.verbena.base.QueuePairType;

/**
 * What comes with a new channel.
 *
 * @param psn the requester's first, which tells this connection from an earlier one between the same queue pairs
 * @param doorbellId the requester's, for the responder to ring when it ends the channel
 */
record ChannelOffer(QueuePairType type, int source, int target, int psn, int doorbellId) {}
