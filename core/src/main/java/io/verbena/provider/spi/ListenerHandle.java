package io.verbena.provider.spi;

import java.net.InetSocketAddress;

/** A provider's listener for connection requests. Closing it leaves the connections that it has made alone. */
public interface ListenerHandle {
    InetSocketAddress address();

    void close();
}
