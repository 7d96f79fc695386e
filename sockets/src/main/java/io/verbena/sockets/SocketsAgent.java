package io.verbena.sockets;

import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.spi.SelectorProvider;
import org.jspecify.annotations.Nullable;

/** Puts Verbena's sockets in place of the JDK's, through the JDK's own hooks. If it cannot, the program runs as it is. */
final class SocketsAgent {
    private static final String PROVIDER_PROPERTY = "java.nio.channels.spi.SelectorProvider";

    private SocketsAgent() {}

    @SuppressWarnings("deprecation") // The JDK offers no other hook for Socket and ServerSocket.
    static void install(@Nullable String arguments, Instrumentation instrumentation) {
        try {
            if (arguments != null && !arguments.isBlank())
                throw new IllegalArgumentException(
                        "The agent takes no arguments. Use the variables VERBENA_SOCKETS_*.");
            if (System.getProperty(PROVIDER_PROPERTY) != null)
                throw new IllegalStateException("The program has a SelectorProvider of its own.");
            SocketUpgrader upgrader = VerbenaSockets.start(JdkInternals.open(instrumentation));
            if (upgrader == null) return;
            installProvider();
            Socket.setSocketImplFactory(() -> new VerbenaSocketImpl(upgrader, upgrader.jdk.newSocket()));
            ServerSocket.setSocketFactory(() -> new VerbenaServerSocketImpl(upgrader));
        } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError failure) {
            boolean isExplained =
                    failure instanceof IllegalArgumentException || failure instanceof IllegalStateException;
            VerbenaSockets.print("connections stay on TCP: " + (isExplained ? failure.getMessage() : failure));
        }
    }

    /** The property is set only for a moment, so that the program does not pass it on to JVMs that lack the agent. */
    private static void installProvider() {
        System.setProperty(PROVIDER_PROPERTY, VerbenaSelectorProvider.class.getName());
        try {
            if (!(SelectorProvider.provider() instanceof VerbenaSelectorProvider))
                VerbenaSockets.print(
                        "channels stay on TCP, because another agent has opened one already. Put this agent first.");
        } finally {
            System.clearProperty(PROVIDER_PROPERTY);
        }
    }
}
