package io.verbena.verbs;

import io.verbena.base.QueuePairType;

/**
 * An unreliable connection (UC) to one peer. A completion means that a message was sent, not that it arrived. A message
 * is silently dropped if a packet is lost, its key is wrong or no receive is posted. A dropped WRITE may have been
 * partly applied.
 */
public final class UcQueuePair extends ConnectedQueuePair {
    UcQueuePair(Dependencies dependencies) {
        super(QueuePairType.UC, dependencies);
    }
}
