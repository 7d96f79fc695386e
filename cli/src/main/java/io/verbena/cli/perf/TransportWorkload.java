package io.verbena.cli.perf;

import io.verbena.transport.ChosenPath;

/** A workload on one of the transports, which choose their own device. */
interface TransportWorkload extends Workload {
    ChosenPath path();

    @Override
    default String device() {
        return path().device();
    }
}
