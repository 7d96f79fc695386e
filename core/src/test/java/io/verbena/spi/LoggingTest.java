package io.verbena.spi;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.Child;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.verbs.Device;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LoggingTest {
    static final class Hoarder {
        public static void main(String[] arguments) throws Exception {
            try (AutoCloseable _ = arguments[0].equals("device")
                    ? Device.open("shm")
                    : Context.open(ContextOptions.builder().device("tcp").build())) {
                List<FileInputStream> hoard = new ArrayList<>();
                try {
                    while (hoard.size() < 1000) hoard.add(new FileInputStream("/dev/null"));
                } catch (FileNotFoundException failure) {
                    System.getLogger("first").log(Level.WARNING, failure.getMessage());
                }
                for (FileInputStream file : hoard) file.close();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"device", "context"})
    void theFirstWarningIsHeardWithNoDescriptorLeft(String opened) throws Exception {
        List<String> limited = List.of("bash", "-c", "ulimit -n 200 && exec \"$@\"", "-");
        try (Child child = Child.start(Child.under(limited, Child.javaCommand(Hoarder.class, opened)))) {
            assertThat(child.awaitSuccess().errors()).contains("WARNING: /dev/null (Too many open files)");
        }
    }
}
