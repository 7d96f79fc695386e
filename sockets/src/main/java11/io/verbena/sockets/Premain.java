package io.verbena.sockets;

import java.lang.instrument.Instrumentation;

/** The agent's entry point. It is compiled for Java 11, so that a flag that is set for a whole host breaks no older JVM. */
public final class Premain {
    private static final int MIN_RELEASE = 25;

    private Premain() {}

    /** The JVM calls this method before the program's {@code main}. */
    public static void premain(String arguments, Instrumentation instrumentation) throws ReflectiveOperationException {
        int release = Runtime.version().feature();
        if (release < MIN_RELEASE) {
            System.err.println("verbena-sockets: all connections stay on TCP: the agent needs Java " + MIN_RELEASE
                    + " or later, and this is Java " + release + ".");
            return;
        }
        Class.forName(Premain.class.getPackageName().concat(".SocketsAgent"))
                .getDeclaredMethod("install", String.class, Instrumentation.class)
                .invoke(null, arguments, instrumentation);
    }
}
