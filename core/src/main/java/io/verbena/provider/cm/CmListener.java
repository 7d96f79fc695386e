package io.verbena.provider.cm;

import io.verbena.provider.spi.ListenerHandle;

/** A port on which an agent takes requests. */
public final class CmListener {
    final ListenerHandle handle;
    final int backlog;
    final CmConnection.Observer observer;
    /** How many of its connections are neither established nor closed. */
    int halfOpen;

    /** @param observer hears of the events of every connection that this listener makes */
    public CmListener(ListenerHandle handle, int backlog, CmConnection.Observer observer) {
        this.handle = handle;
        this.backlog = backlog;
        this.observer = observer;
    }
}
