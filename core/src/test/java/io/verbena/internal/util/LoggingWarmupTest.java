package io.verbena.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.control.Coordinator;
import io.verbena.testing.ChildProcess;
import io.verbena.testing.DescriptorExhaustion;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoggingWarmupTest {
    static final class Hoarder {
        public static void main(String[] arguments) throws Exception {
            try (AutoCloseable _ = open(arguments[0]);
                    var _ = new DescriptorExhaustion()) {
                try {
                    new FileInputStream("/dev/null").close();
                } catch (FileNotFoundException failure) {
                    System.getLogger("first").log(Level.WARNING, failure.getMessage());
                }
            }
        }

        private static AutoCloseable open(String what) {
            ContextOptions options = ContextOptions.builder().device("tcp").build();
            return switch (what) {
                case "device" -> Device.open("shm");
                case "context" -> Context.open(options);
                default -> Coordinator.listen(options, new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            };
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"device", "context", "coordinator"})
    void theFirstWarningIsHeardWithNoDescriptorLeft(String opened) throws Exception {
        try (ChildProcess child = DescriptorExhaustion.startChild(Hoarder.class, opened)) {
            assertThat(child.awaitSuccess().errors()).contains("WARNING: /dev/null (Too many open files)");
        }
    }
}
