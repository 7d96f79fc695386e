package io.verbena.stream;

import io.verbena.internal.connection.DiscoveryResponder;
import io.verbena.internal.connection.ListenerKind;
import io.verbena.internal.linux.AbstractName;
import io.verbena.internal.runtime.Platform;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Shows an endpoint's listeners to the clients that connect with {@link Hello#DISCOVER}. */
final class ListenerAdvertiser {
    private final boolean isSimulated;
    private final Map<InetSocketAddress, AbstractName> names = new HashMap<>();
    private @Nullable DiscoveryResponder responder;

    ListenerAdvertiser(Platform platform) {
        this.isSimulated = !platform.hasThreads();
    }

    /** Returns the action that ends the advertisement, which any thread may run. */
    synchronized Runnable advertise(InetSocketAddress listener) {
        AbstractName name = isSimulated ? null : ListenerKind.STREAM.tryAdvertise(listener);
        if (name == null) return () -> {};
        names.put(listener, name);
        if (responder == null && servesOtherHosts(listener)) responder = DiscoveryResponder.tryStart();
        return () -> withdraw(listener, name);
    }

    private synchronized void withdraw(InetSocketAddress listener, AbstractName name) {
        names.remove(listener, name);
        name.close();
        if (names.keySet().stream().noneMatch(ListenerAdvertiser::servesOtherHosts)) stopResponder();
    }

    synchronized void close() {
        names.values().forEach(AbstractName::close);
        names.clear();
        stopResponder();
    }

    private static boolean servesOtherHosts(InetSocketAddress listener) {
        return !listener.getAddress().isLoopbackAddress();
    }

    private void stopResponder() {
        if (responder != null) responder.close();
        responder = null;
    }
}
