package io.verbena.provider.spi;

/** An address handle: a route made ready for datagrams. */
public interface ProviderAddressHandle {
    void close();
}
