package io.verbena.provider.spi;

/** A provider's address handle: a route that has been resolved for sending datagrams. */
public interface ProviderAddressHandle {
    void close();
}
