package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.DescriptorExhaustion;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Testbed;
import java.time.Duration;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Either end of each transport runs out of descriptors, and then gets them back. */
class DescriptorLimitTest {
    private static final Duration BRIEF = Duration.ofMillis(500);

    private static ContextOptions.Builder options(Duration connectTimeout) {
        return Testbed.options().device("shm").connectTimeout(connectTimeout);
    }

    static final class Caller {
        public static void main(String[] arguments) throws Exception {
            TransportKind transport = TransportKind.valueOf(arguments[0]);
            int port = Integer.parseInt(arguments[1]);
            DescriptorExhaustion.preloadClasses(Context.class);
            TransportListener.call(transport, options(Testbed.PATIENCE), port);
            try (var _ = new DescriptorExhaustion()) {
                TransportListener.call(transport, options(BRIEF), port);
            } catch (Exception failure) {
                System.out.println("with none: " + failure.getMessage());
            }
            TransportListener.call(transport, options(Testbed.PATIENCE), port);
        }
    }

    /** It hoards until an empty line of input comes, and ends with the next. */
    static final class Listener {
        public static void main(String[] arguments) throws Exception {
            DescriptorExhaustion.preloadClasses(Context.class);
            try (Context context = Context.open(options(Testbed.PATIENCE).build())) {
                TransportListener service = TransportListener.listen(TransportKind.valueOf(arguments[0]), context);
                try (var _ = new DescriptorExhaustion()) {
                    System.out.println("port " + service.port());
                    var _ = System.in.read();
                }
                var _ = System.in.read();
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aCallerNamesTheLimitAndThenConnects(TransportKind transport) throws Exception {
        try (Context context = Context.open(options(Testbed.PATIENCE).build());
                ChildProcess caller = DescriptorExhaustion.startChild(
                        Caller.class,
                        transport.name(),
                        "" + TransportListener.listen(transport, context).port())) {
            assertThat(caller.awaitOutput("with none: ")).contains("ulimit -n");
            caller.awaitSuccess();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aListenerServesAgain(TransportKind transport) throws Exception {
        try (ChildProcess listener = DescriptorExhaustion.startChild(Listener.class, transport.name())) {
            int port = Integer.parseInt(listener.awaitOutput("port "));
            assertThatThrownBy(() -> TransportListener.call(transport, options(BRIEF), port))
                    .hasMessageContaining("127.0.0.1");

            listener.println("");
            TransportListener.call(transport, options(Testbed.PATIENCE), port);

            listener.println("");
            listener.awaitSuccess();
        }
    }
}
