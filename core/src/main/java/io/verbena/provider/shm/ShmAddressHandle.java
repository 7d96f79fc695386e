package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.provider.spi.ProviderAddressHandle;

/**
 * An address handle.
 *
 * @param word what a datagram carries of the route: the first word of an IPv6 header, then hop limit and service level
 */
record ShmAddressHandle(Gid peer, long word) implements ProviderAddressHandle {
    static ShmAddressHandle of(Route route) {
        long versionClassAndFlow = 6L << 28 | (long) route.trafficClass() << 20 | route.flowLabel();
        return new ShmAddressHandle(
                route.destinationGid().orElseThrow(),
                versionClassAndFlow << 32 | (long) route.hopLimit() << 8 | route.serviceLevel());
    }

    static int versionClassAndFlow(long word) {
        return (int) (word >>> 32);
    }

    static byte hopLimit(long word) {
        return (byte) (word >>> 8);
    }

    static int serviceLevel(long word) {
        return (int) word & 0xF;
    }

    @Override
    public void close() {}
}
