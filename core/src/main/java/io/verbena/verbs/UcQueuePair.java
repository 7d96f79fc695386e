package io.verbena.verbs;

import io.verbena.base.QueuePairType;

/**
 * An unreliable connection. A completion says that a message has left, not that it arrived: one that meets a lost
 * packet, a bad key or no receive is dropped without a word, and a WRITE may then have been placed in part.
 */
public final class UcQueuePair extends ConnectedQueuePair {
    UcQueuePair(Dependencies dependencies) {
        super(QueuePairType.UC, dependencies);
    }
}
