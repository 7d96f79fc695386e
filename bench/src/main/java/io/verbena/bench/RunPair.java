package io.verbena.bench;

import java.util.Collections;
import java.util.List;

/** A run of Verbena and a run of a peer, from the same round. */
record RunPair(Run verbena, Run peer) {
    /** Within one placement the hop varies by far less than this factor, and between placements by far more. */
    private static final double MAX_HOP_SPREAD = 2;

    double ratio() {
        return verbena.figure() / peer.figure();
    }

    boolean isInOnePlacement() {
        return Collections.max(hops()) <= MAX_HOP_SPREAD * Collections.min(hops());
    }

    double hop() {
        return Median.of(hops());
    }

    private List<Double> hops() {
        return List.of(verbena.hopBefore(), verbena.hopAfter(), peer.hopBefore(), peer.hopAfter());
    }
}
