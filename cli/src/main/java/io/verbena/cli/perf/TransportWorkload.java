package io.verbena.cli.perf;

import io.verbena.transport.ChosenPath;

/** A test of a transport, which chooses its device by itself. */
interface TransportWorkload extends Workload {
    ChosenPath path();

    @Override
    default String device() {
        return path().device();
    }
}
