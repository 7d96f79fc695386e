package io.verbena.sockets;

import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.spi.SelectorProvider;

/** Where the JDK's own sockets come from. Once the agent has set the JDK's hooks, the public constructors give ours. */
interface JdkSockets {
    /** For a program without the agent. */
    JdkSockets PUBLIC = new JdkSockets() {
        @Override
        public SelectorProvider provider() {
            return SelectorProvider.provider();
        }

        @Override
        public Socket newSocket() {
            return new Socket();
        }

        @Override
        public ServerSocket newServerSocket() throws IOException {
            return new ServerSocket();
        }

        @Override
        public void atExit(Runnable action) {
            Runtime.getRuntime()
                    .addShutdownHook(BackgroundThreads.factory("exit").newThread(action));
        }
    };

    SelectorProvider provider();

    Socket newSocket();

    ServerSocket newServerSocket() throws IOException;

    void atExit(Runnable action);

    /** Returns whether the program's own shutdown hooks have ended when an action of {@link #atExit} runs. */
    default boolean exitsAfterProgram() {
        return false;
    }
}
