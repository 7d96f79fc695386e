package io.verbena.verbs;

import io.verbena.provider.spi.WorkOpcodes;

/** A batch of datagrams for a UD queue pair. Each datagram has its own destination. */
public final class UdBatch extends Batch {
    private final SendRequest[] views;
    private final ProtectionDomain domain;

    UdBatch(WorkQueue queue, int capacity, ProtectionDomain domain) {
        super(queue, capacity);
        this.views = SendRequest.viewsOf(this);
        this.domain = domain;
    }

    public SendRequest send(long id, Destination destination) {
        destination.checkUsableIn(domain);
        SendRequest send = views[append(id)].begin(WorkOpcodes.SEND, 0, 0, Long.MAX_VALUE);
        destination.applyTo(send.request);
        return send;
    }
}
