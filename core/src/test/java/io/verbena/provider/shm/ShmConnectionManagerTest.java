package io.verbena.provider.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.conformance.Host;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.DescriptorExhaustion;
import io.verbena.verbs.ConnectOptions;
import io.verbena.verbs.Connection;
import io.verbena.verbs.ConnectionListener;
import io.verbena.verbs.ConnectionManager;
import io.verbena.verbs.Device;
import io.verbena.verbs.QueuePairOptions;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.junit.jupiter.api.Test;

class ShmConnectionManagerTest {
    @Test
    void aListenerThatRunsOutOfDescriptorsTakesItsCallerLater() throws InterruptedException {
        try (ChildProcess child = DescriptorExhaustion.startChild(OutOfDescriptors.class)) {
            assertThat(child.awaitSuccess().output()).containsExactly("no caller yet", "ESTABLISHED");
        }
    }

    static final class OutOfDescriptors {
        public static void main(String[] arguments) throws Exception {
            DescriptorExhaustion.preloadClasses(Device.class);
            try (Device device = Device.open("shm")) {
                Host host = Host.on(device);
                ConnectionManager manager = device.newConnectionManager();
                ConnectionListener listener =
                        manager.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                ConnectOptions patient =
                        ConnectOptions.builder().timeout(Host.PATIENCE).build();
                Connection call = manager.connect(host.rc(QueuePairOptions.defaults()), listener.address(), patient);
                try (var _ = new DescriptorExhaustion()) {
                    if (listener.await(Host.QUIET) == null) System.out.println("no caller yet");
                }
                listener.await(Host.PATIENCE).accept(host.rc(QueuePairOptions.defaults()), patient);
                System.out.println(call.awaitEstablished().state());
            }
        }
    }
}
