package io.verbena.verbs;

import io.verbena.base.Route;
import io.verbena.provider.spi.ProviderAddressHandle;

/**
 * A {@link Route} that the device has resolved for sending datagrams ({@code ibv_ah}). Keep the handle open until the
 * sends that use it have completed. Thread-safe.
 */
public final class AddressHandle implements AutoCloseable {
    final ProtectionDomain domain;
    final OpenResources.Entry entry;
    final ProviderAddressHandle handle;

    private final Route route;

    AddressHandle(ProtectionDomain domain, OpenResources.Entry entry, Route route) {
        this.domain = domain;
        this.entry = entry;
        this.route = route;
        this.handle = domain.handle.newAddressHandle(route);
    }

    public Route route() {
        return route;
    }

    /** Returns the destination for one UD queue pair at the remote end of this route. */
    public Destination destination(int queuePairNumber, int queueKey) {
        entry.checkOpen();
        if (queuePairNumber >>> 24 != 0) {
            throw new IllegalArgumentException(
                    "A queue pair number has 24 bits, which " + queuePairNumber + " exceeds.");
        }
        return new Destination(this, queuePairNumber, queueKey);
    }

    @Override
    public void close() {
        entry.close(handle::close);
    }
}
