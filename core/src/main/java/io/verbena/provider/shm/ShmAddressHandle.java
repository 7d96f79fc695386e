package io.verbena.provider.shm;

import io.verbena.base.Gid;
import io.verbena.base.Route;
import io.verbena.provider.spi.ProviderAddressHandle;

/**
 * The destination of datagrams on {@code shm}.
 *
 * @param packedRoute the part of the route that a datagram carries: the first IPv6 header word, hop limit and service
 *     level
 */
record ShmAddressHandle(Gid peer, long packedRoute) implements ProviderAddressHandle {
    static ShmAddressHandle of(Route route) {
        long versionClassAndFlow = 6L << 28 | (long) route.trafficClass() << 20 | route.flowLabel();
        return new ShmAddressHandle(
                route.destinationGid().orElseThrow(),
                versionClassAndFlow << 32 | (long) route.hopLimit() << 8 | route.serviceLevel());
    }

    static int versionClassAndFlow(long packedRoute) {
        return (int) (packedRoute >>> 32);
    }

    static byte hopLimit(long packedRoute) {
        return (byte) (packedRoute >>> 8);
    }

    static int serviceLevel(long packedRoute) {
        return (int) packedRoute & 0xF;
    }

    @Override
    public void close() {}
}
